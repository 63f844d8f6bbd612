"""The Chinese tables, in simplified and traditional characters."""

from migrate.legacy.classify.languages.language import Language

_TOOLS = "(工具|函[数數式])"
_YOU = "[你您]"
_CALL = "([调調]用|呼叫)"
_THESE = "(以下|下列|下面的?|如下|[这這]些)"
_FORMAT = "(xml)?(格式|[语語]法|[结結][构構]|方式|形式)"
_THIS_FORMAT = f"(以下|下列|下面|如下|上述|[这這][个個种種]|此)的?{_FORMAT}"

CHINESE = Language(
    stock_sentences=(
        f"(在([这這][个個]|此|本)[环環]境中[，,]?)?{_YOU}可以(使用|[访訪][问問]|{_CALL})"
        f"(一[组組]|一系列|{_THESE}){_TOOLS}([来來]回答(用[户戶]|使用者)的[问問][题題])?",
        f"{_YOU}可以(像[这這][样樣]|[这這][样樣]|按如下方式|按以下格式){_CALL}(它[们們]|{_TOOLS})",
        f"(以下|下面|[这這][里裡])是({_YOU}可以使用|可用)的{_TOOLS}(列表)?",
        f"可用的?{_TOOLS}如下",
        f"{_YOU}(有|[拥擁]有){_THESE}{_TOOLS}(可用|可以使用)?",
        f"(需要)?{_CALL}{_TOOLS}[时時][，,]?[请請]?([严嚴]格)?(使用|按照?){_THIS_FORMAT}([输輸]出)?",
    ),
    known_rules=(f"[一每]次只能?{_CALL}一[个個]{_TOOLS}([，,]?[并並]等待(返回)?[结結]果)?",),
    headings=(
        f"(可用的?)?{_TOOLS}(列表|定[义義])?",
        f"{_TOOLS}(使用|{_CALL})(格式|方式|方法|[说說]明)?|{_CALL}(格式|方式|方法)",
    ),
    call_phrases=(
        f"[来來]?({_CALL}|使用){_THESE}?({_TOOLS}|它[们們])的?",
        f"要({_CALL}|使用){_TOOLS}[，,]?([请請]?[输輸]出)?",
        f"([进進]行)?{_TOOLS}的?{_CALL}的?",
    ),
    syntax_phrases=(
        f"([严嚴]格)?(按照|按|使用|采用|通[过過]|遵循|用|以)?({_THIS_FORMAT}|xml(格式|[语語]法))",
        "像?[这這][样樣]",
        f"{_FORMAT}如下(所示)?",
    ),
    connectives=(f"{_YOU}|[请請]|可以|必[须須]|[应應][该該]",),
    call_words=_CALL,
    tool_words=_TOOLS,
    tag_words="[标標][签籤记記]",
    format_words="格式|[语語]法",
    encoding_words="[转轉][义義]|代[码碼][块塊]",
    closing_words="[闭閉]合|[关關][闭閉]|成[对對]",
    argument_words="[参參][数數]",
    syntax_stems=("标", "標", "格式", "语法", "語法", "转", "轉", "代码", "代碼"),
    data_format_words="日期|[时時][间間]|表格|[价價]格|金[额額]",
    personas=(
        f"{_YOU}([现現]在)?是(?!否|不是)",
        f"{_YOU}的(任[务務]|角色|[职職][责責])是",
        "[请請]?扮演",
    ),
    directives=(
        "[请請][^。\n]{0,15}回[答复覆]",
        "[请請]?([帮幫]助|[协協]助)(用[户戶]|客[户戶]|[顾顧]客)",
        f"[请請]?使用{_THESE}{_TOOLS}",
    ),
    has_spaces=False,
)
