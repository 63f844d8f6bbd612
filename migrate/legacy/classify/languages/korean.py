"""The Korean tables. They have no spaces, because the spacing of Korean varies by writer."""

from migrate.legacy.classify.languages.language import Language

_TOOLS = "(도구|함수|툴)들?"
_THESE = "(다음|아래)"
_USABLE = "(사용가능한|사용할수있는)"
_FORMAT = "(xml)?(형식|포맷|구문|형태|방식)"
_THIS_FORMAT = f"({_THESE}([과와]같은|의)?|이|위){_FORMAT}"
_ENDING = "(할수있습니다|하세요|하십시오|합니다|해야합니다|해주세요)"

KOREAN = Language(
    stock_sentences=(
        "(이환경에서는?,?)?(당신은)?(사용자의?질문에답변?하기위해)?"
        f"({_THESE}([과와]같은|의)?|일련의){_TOOLS}([을를]사용|에접근)할수있습니다",
        f"{_USABLE}{_TOOLS}(목록)?[은는]{_THESE}[과와]같습니다",
        f"{_THESE}[은는]{_USABLE}{_TOOLS}(목록)?입니다",
        f"{_TOOLS}([을를]호출할때|호출시에?)는?,?{_THIS_FORMAT}을(반드시)?"
        f"(사용{_ENDING}|따르(세요|십시오))",
    ),
    known_rules=(f"한번에하나의{_TOOLS}만호출{_ENDING}",),
    headings=(
        f"{_USABLE}?{_TOOLS}(목록|정의)?",
        f"{_TOOLS}(사용법|사용방법|호출(형식|방법)?)|호출(형식|방법)",
    ),
    call_phrases=(
        f"호출{_ENDING}",
        f"{_TOOLS}[을를]사용{_ENDING}",
        f"{_TOOLS}[을를](호출|사용)하려면,?",
        f"{_TOOLS}호출(에는|은|을|의)?",
    ),
    syntax_phrases=(
        f"({_THIS_FORMAT}|xml(형식|포맷))(을사용하여|에따라|으로|로|을|를)",
        f"{_THESE}[과와]같이|이렇게",
        f"{_FORMAT}[은는]{_THESE}[과와]같습니다",
    ),
    connectives=(f"{_TOOLS}[을를은는]", f"(사용|작성){_ENDING}|따르세요|따라야합니다"),
    call_words="호출",
    tool_words="도구|함수|툴",
    tag_words="태그",
    format_words="형식|포맷|구문",
    encoding_words="이스케이프|코드 ?블록",
    closing_words="닫",
    argument_words="매개 ?변수|파라미터|인자",
    syntax_stems=("태그", "형식", "포맷", "구문", "이스케이프", "코드"),
    data_format_words="날짜|시간|가격|금액",
    personas=("(당신은|너는) [^.\n]{0,80}(입니다|이다|이야|야\\.)", "당신의 (역할|임무)[은는]"),
    directives=(
        "[^.\n]{0,40}(답변|대답|응답|답)(하세요|하십시오|해 ?주세요)",
        f"{_THESE} {_TOOLS}[을를] 사용",
    ),
    has_spaces=False,
)
