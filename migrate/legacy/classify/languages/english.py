"""The English tables."""

from migrate.legacy import instructions
from migrate.legacy.classify.languages.language import NAME_START, Language
from migrate.legacy.dialect import CALLS, EARLIER_CALL, EARLIER_RESULT, RESULTS

_GENERATED_TEXT = f"{instructions.OPENING} {instructions.RULES} {instructions.LIST_HEADING}"
_GENERATED_SENTENCES = _GENERATED_TEXT.lower().replace(":", ".").removesuffix(".").split(". ")

_TOOL = "(tool|function)"
_TOOLS = "(tools|functions)(/tools| or (tools|functions))?"
_CALLS_TAG, _RESULTS_TAG = (f"[\"'`]?{tags.open_pattern}[\"'`]?" for tags in (CALLS, RESULTS))
_YOU_HAVE = (
    "you (will )?(have( access to)?|have been (provided|given)( with)?|can use|may use"
    "|are (provided|equipped) with) "
    f"(a (set|list|number) of |the following |some |these ){_TOOLS}"
    "( (that )?you (can|may) (use|call)| available( to you)?| at your disposal)?"
    "( to (help )?answer( the user'?s (question|request|query)s?)?)?"
)
_THEM = f"(them|a {_TOOL}|(the |these |your )?(available |provided |following )?{_TOOL}s?)"
_CALL = f"((a|the|your) )?(xml )?{_TOOL}[ -](calls?|invocations?)"
_LIKE_THIS = "(like this|like so|as follows|(in|using) the (format below|following format))"
_XML = "xml([ -](style|based|like))?"
_FORMAT = "(format|syntax|structure|notation|template|block|tags)"

ENGLISH = Language(
    stock_sentences=(
        *_GENERATED_SENTENCES,
        f"(in this environment,? )?{_YOU_HAVE}",
        f"you have access to {_TOOLS}",
        f"you (may|can) (call|invoke|use) (them|a {_TOOL}|(the |these )?{_TOOLS}) {_LIKE_THIS}",
        f"(call|invoke) ((them|a {_TOOL}|(the |these )?{_TOOLS}) )?{_LIKE_THIS}",
        f"(to (call|invoke|use)|when (calling|invoking)) a {_TOOL}, "
        "(use|output|write( a call)?( in)?) (this|the following) (form|format|syntax)",
        f"to (call|invoke|use) a {_TOOL}, (write|output|(reply|respond) with)( the following)?",
        "to call a function, output "
        f"{EARLIER_CALL.open}insert specific function{EARLIER_CALL.close}",
        f"you will receive a {EARLIER_RESULT.open} in response to your call"
        "( that contains information that you can use to better answer the question)?",
        f"you can invoke (one or more )?functions by writing a {_CALLS_TAG} block "
        "like the following( as part of your reply to the user)?",
        f"(here|below) (are|is) (the|your|a) (list of (the )?)?"
        f"(available {_TOOLS}|{_TOOLS}( (that are )?available| you (can|may) use)?)"
        "( to you)?( in json ?schema format)?",
        f"these are (the|your) (available )?{_TOOLS}( available( to you)?)?",
        f"(these|the following) {_TOOLS} are available( to you)?",
        f"(the|your) (available {_TOOLS}|{_TOOLS}( available( to you)?)?) are"
        "( as follows| (listed|described|defined) below)?",
        "string and scalar parameters should be (specified|given) as is,? "
        "while lists and objects should use json( format)?",
        "you('ll| will) (get|receive) the (output|results?)( back)? "
        f"(as|{_LIKE_THIS}|in this format)",
        f"(the )?({_TOOL} )?results? (comes? back|will (come back|be returned)) {_LIKE_THIS}",
        "note that spaces for string values are not stripped",
        "the output is not expected to be valid xml and is parsed with regular expressions",
        f"the output and/or any errors will appear in a subsequent {_RESULTS_TAG} block"
        "(, and remain there as part of your reply to the user)?",
        "you may then continue composing the rest of your reply to the user, "
        "respond to any errors, or make further function calls as appropriate",
        f"if a {_RESULTS_TAG} does not appear after your function calls, "
        "then they are likely malformatted and not recognized as a call",
    ),
    known_rules=(
        f"(only (invoke|call|use)|(invoke|call|use)( only)?) one {_TOOL} at a time"
        f"(,? and wait for (the|its) results?"
        f"( before (invoking|calling|using) another( {_TOOL})?)?)?",
    ),
    headings=(
        "(available |your )?(tools|functions)( available)?|syntax|usage|format",
        f"{_TOOL}s? (list|definitions|descriptions|reference|instructions)",
        f"({_TOOL}[ -](use|usage|calls?|calling|invocation)|{_TOOL}|call|calling|invocation)"
        "( (format|syntax|instructions))?",
        f"(how to (call|use|invoke)|calling|using|invoking) (a {_TOOL}|(the |your )?{_TOOLS})",
    ),
    call_phrases=(
        f"(call|invoke|use|(by|for) (calling|invoking)|for using) {_THEM}",
        f"(in order )?to ((call|invoke|use) {_THEM}|make {_CALL}),?"
        "( (you (must|should|can) )?(output|reply|respond)( with)?)?",
        f"(for |of |output )?{_CALL}",
        f"(the |these )?{_TOOL}s (are|(can|may|must|should) be) (called|invoked|used)",
        f"(the )?{_TOOL} (results?|outputs?) (will be|is|are) (returned|sent) to you",
    ),
    syntax_phrases=(
        f"(exactly )?(this|these|the (following|above|below)) (exact )?"
        f"({_XML} )?{_FORMAT}( exactly)?",
        f"(exactly )?(the|an?) (exact )?({_XML} )?{_FORMAT}( shown| given)? (below|above|here)",
        f"(as )?((the|an?) )?{_XML} {_FORMAT}",
        "(as |this |the following )?xml",
        "(the )?(format|syntax)",
        "by (writing|emitting|outputting) the xml (below|above)",
        "(exactly )?(like (this|so|the following)|as follows|as shown( below| above| here)?)",
        "this way|in the following (way|manner)",
    ),
    connectives=(
        "you|must|should|can|may|need to|have to|please|simply|important:",
        "use|uses|using|write|emit|make|wrap|follow|follows|looks?",
        "by (writing|using|emitting|outputting)|be (written|formatted|made|wrapped)",
        "are (written|formatted|made|wrapped)|(here is|here's|this is)( how)?|is|in|with|inside",
    ),
    call_words=r"\b(call(s|ed|ing)?|invo[kc]\w+)\b",
    tool_words=r"\b(tool|function)s?\b",
    tag_words=r"\b(tags|(?-i:tag|TAG)|angle brackets?|cdata)\b",
    format_words=r"\b((mal)?format(s|ted|ting)?|syntax)\b",
    encoding_words=r"\b(escap(e[sd]?|ing)|code (fence|block)s?|backticks)\b|&(amp|lt);",
    closing_words=r"\b(clos(e[sd]?|ing)|unclosed|well-formed|nest(ed)?)\b",
    argument_words=r"\b(parameter|argument)s?\b",
    syntax_stems=(
        *(
            "xml",
            "tag",
            "bracket",
            "cdata",
            "format",
            "syntax",
        ),
        *(
            "escap",
            "code ",
            "backtick",
            "&",
        ),
    ),
    data_format_words=r"\b(markdown|csv|iso|yyyy|dates?|times?|tables?"
    r"|prices?|currency|bullets?)\b",
    personas=(
        f"(you( are|['’]re)( now)?|(you (will )?)?(act|serve|work) as) "
        f"((an?|the|my|our) |{NAME_START})",
        "your (role|job|task|goal) is",
        r"as [^,.\n]{0,60}\b(agent|assistant|advis[eo]r|bot),",
    ),
    directives=(
        r"(you (must|should|will|can|may) |please )?(always |never |only )?"
        r"(answer|respond|reply|assist) ",
        r"(you (must|should|will|can|may) )?(use|call) (\w+ ){0,3}(tools|functions)\b",
        r"(you (must|should|will) )?help (\w+ )?(users?|customers?|guests?|people|them)\b",
        r"you (help|support|advise|run|sell|manage|handle|work)\b",
        r"be (\w+ )?(brief|concise|helpful|polite|kind"
        r"|friendly|honest|accurate|professional)\b",
        r"(when|if) the (user|customer) (asks|wants|requests)\b",
    ),
    sentence_openers=(
        "A|After|All|Always|An|Answer|Ask|Be|Before|Below|Call|Do|Don't|Each|Every|For|Give|Here"
        "|If|In|Invoke|It|Keep|Make|Never|Note|Once|Only|Please|Put|Remember|Reply|Respond|Stop"
        "|String|The|Then|These|This|To|Use|Wait|When|Whenever|Wrap|Write|You|Your"
    ),
)
