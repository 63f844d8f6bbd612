"""The Japanese tables."""

from migrate.legacy.classify.languages.language import Language

_TOOLS = "(ツール|関数)"
_THESE = "(以下|次|下記)"
_USE = "(利用|使用)"
_USABLE = f"{_USE}(可能な|できる)"
_CAN_USE = f"(を{_USE}できます|が{_USE}(できます|可能です)|にアクセスできます|[をが]使えます)"
_FORMAT = "(xml)?(形式|フォーマット|構文|書式|形)"
_THIS_FORMAT = f"({_THESE}の(ような)?|この|上記の){_FORMAT}"
_PLEASE = "(ください|下さい)"

JAPANESE = Language(
    stock_sentences=(
        "(この環境では[、，]?)?(あなたは[、，]?)?(ユーザーの質問に(答える|回答する)ために[、，]?)?"
        f"({_THESE}の|一連の){_TOOLS}{_CAN_USE}",
        f"({_TOOLS}は|これらは)?{_THESE}の(ように|形式で|形で)"
        f"(呼び出(せます|します|すことができます)|{_USE}できます)",
        f"{_USABLE}{_TOOLS}は{_THESE}の(通り|とおり)です",
        f"{_THESE}[はが]{_USABLE}{_TOOLS}です",
        f"{_TOOLS}を呼び出す(際|とき|時)に?は[、，]?{_THIS_FORMAT}"
        f"(を使(用し|っ)|で(出力|記述)し|に従っ)て{_PLEASE}",
    ),
    known_rules=(f"{_TOOLS}は一度に[一1][つ個](だけ|ずつ)呼び出して{_PLEASE}",),
    headings=(
        f"({_USABLE})?{_TOOLS}(一覧|定義)?",
        f"{_TOOLS}の?(使い方|使用方法|呼び出し(方法|方|形式)?)|呼び出し(方法|形式)",
    ),
    call_phrases=(
        f"呼び出(して{_PLEASE}|します|せます|すことができます|す必要があります|すこと)",
        f"{_TOOLS}を(呼び出す|使う|{_USE}する)には[、，]?",
        f"{_TOOLS}の?呼び出し(には|は|の|を)[、，]?",
    ),
    syntax_phrases=(
        f"({_THIS_FORMAT}|xml(形式|フォーマット))(を使(用し|っ)て(?!{_PLEASE})|に従って(?!{_PLEASE})|で|を|に)",
        f"({_THESE}の|この)ように",
        f"{_FORMAT}は{_THESE}の(通り|とおり)です",
    ),
    connectives=(
        f"(これらの)?{_TOOLS}[はを][、，]?",
        f"(使用し|使っ|記述し|書い|従っ|出力し|行っ)て{_PLEASE}|(使用|記述)します|使います|行います",
    ),
    call_words="呼び?出|コール",
    tool_words=_TOOLS,
    tag_words="タグ",
    format_words="形式|フォーマット|構文|書式",
    encoding_words="エスケープ|コードブロック",
    closing_words="閉じ",
    argument_words="パラメー|引数",
    syntax_stems=("タグ", "形式", "フォーマット", "構文", "書式", "エスケープ", "コードブロック"),
    data_format_words="日付|時刻|表形式|箇条書き|金額",
    personas=("あなたは[^。\n]{0,80}(です|である|として)", "あなたの(役割|仕事|任務)は"),
    directives=(
        f"[^。\n]{{0,40}}(答え|回答し|応答し|対応し)て{_PLEASE}",
        f"{_THESE}の{_TOOLS}を(使用し|使っ)て",
    ),
    has_spaces=False,
)
