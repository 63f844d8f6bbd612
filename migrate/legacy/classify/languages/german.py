"""The German tables."""

from migrate.legacy.classify.languages.language import NAME_START, Language

_TOOLS = "(werkzeuge|tools|funktionen)"
_THEM = (
    f"((die |diese |deine )?(folgenden |verfügbaren )?{_TOOLS}|ein (werkzeug|tool)|eine funktion)"
)
_THESE_TOOLS = f"((die )?folgenden? |diese |eine reihe von )?{_TOOLS}n?"
_CALL = "(werkzeug|tool|funktions)-?aufrufe?"
_PURPOSE = (
    "(, (mit denen du die frage( des (be)?nutzers)? beantworten kannst"
    "|um die frage( des (be)?nutzers)? zu beantworten"
    "|die du (zur beantwortung der frage( des (be)?nutzers)? )?(verwenden|nutzen) kannst))?"
)
_FORMAT = "(xml-)?(format|syntax|struktur|schema)"
_USE = "(verwende|nutze|benutze|(verwenden|nutzen|benutzen) sie)"

GERMAN = Language(
    stock_sentences=(
        "(in dieser umgebung (hast du|haben sie)|du hast|sie haben) "
        f"(zugriff auf|zugang zu) {_THESE_TOOLS}{_PURPOSE}",
        "(in dieser umgebung stehen (dir|ihnen)|(dir|ihnen) stehen) "
        f"{_THESE_TOOLS} zur verfügung{_PURPOSE}",
        f"((die )?folgenden?|diese) {_TOOLS} (stehen (dir |ihnen )?zur verfügung|sind verfügbar)",
        f"(hier|dies|das) sind (die|deine) (verfügbaren )?{_TOOLS}",
        f"(du kannst|sie können) ((die )?folgenden?|diese) {_TOOLS} (verwenden|nutzen|benutzen)",
        f"(du kannst|sie können) (sie|{_THEM}) (so|wie folgt|folgendermaßen) "
        "(aufrufen|verwenden|nutzen)",
    ),
    known_rules=(
        "rufe (immer |jeweils )?nur (ein (werkzeug|tool)|eine funktion) "
        "(auf einmal |gleichzeitig )?auf( und warte auf das ergebnis)?",
    ),
    headings=(
        f"(verfügbare |deine )?{_TOOLS}",
        f"{_CALL}|(werkzeug|tool)-?(liste|nutzung)|aufruf(format|syntax)",
    ),
    call_phrases=(
        "aufrufen|aufgerufen|rufe|ruf|rufst|rufen",
        f",? ?um {_THEM} (aufzurufen|zu (verwenden|nutzen|benutzen)),?",
        f"(für )?(einen |ein |den |die |deine )?{_CALL}",
        f"{_USE} {_THEM}",
    ),
    syntax_phrases=(
        "(genau |exakt )?(so|wie folgt|folgendermaßen|auf (diese|folgende) weise)",
        "(genau |exakt )?((in|mit) )?(genau |exakt )?"
        f"(diese[smr]?|(im |das |die |dem |der )?folgende[nsmr]?) {_FORMAT}",
        "(im |das )xml-format|(in|als) xml",
    ),
    connectives=(
        "du|sie|bitte|kannst|können|musst|müssen|sollst|werden|wird|auf",
        f"{_THEM}|{_USE}|schreibe|schreiben|formatiere|erfolgen|erfolgt|haben|hat",
        "aussehen|sieht|sehen|aus",
    ),
    call_words=r"aufr[uü]f|auf(ge|zu)rufen|\bruf(e|en|st)?\b",
    tool_words=r"werkzeug|\bfunktion(en)?\b|\btools?\b",
    tag_words="spitze[n]? klammern",
    format_words=r"\bformatier|format(e|s)?\b",
    encoding_words="maskier|codebl[oö]ck",
    closing_words="schlie(ß|ss)|geschlossen",
    argument_words=r"\b(parameter|argument)",
    syntax_stems=("klammern", "format", "maskier", "codebl"),
    data_format_words=r"datum|uhrzeit|tabelle|\bpreis",
    personas=(
        f"(du bist|sie sind) ((eine?|der|die|das|unsere?) |{NAME_START})",
        "(deine|ihre) (aufgabe|rolle) ist",
    ),
    directives=(
        r"((be)?antworte|(be)?antworten sie|hilf|helfen sie|du (hilfst|berätst|(be)?antwortest))\b",
        r"sei (höflich|freundlich|kurz|präzise|hilfsbereit)\b",
        rf"{_USE} (\w+ ){{0,3}}{_TOOLS}\b",
    ),
    sentence_openers="Antworte|Benutze|Bitte|Du|Hier|Nutze|Rufe|Schreibe|Sei|Um|Verwende|Wenn",
)
