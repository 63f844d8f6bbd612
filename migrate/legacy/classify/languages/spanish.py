"""The Spanish tables."""

from migrate.legacy.classify.languages.language import NAME_START, Language

_TOOLS = "(herramientas|funciones)"
_THEM = f"(una (herramienta|función)|((las|estas|tus) )?(siguientes )?{_TOOLS}( disponibles)?)"
_CALL = f"((una|la|las|tus) )?llamadas? (a|de) (herramienta|función|(las )?{_TOOLS})"
_INFINITIVE = "(llamar|invocar|usar|utilizar)"
_FORMAT = "(formato|sintaxis|estructura|bloque)( xml)?( exact[oa])?"

SPANISH = Language(
    stock_sentences=(
        "(en este entorno,? )?(tienes? acceso a|dispones? de|cuentas? con) "
        f"(un conjunto de |una serie de |las siguientes |estas )?{_TOOLS}"
        "( que puedes? (usar|utilizar))?"
        "( para responder (a )?(la pregunta|las preguntas)( del usuario)?)?",
        f"(estas son|aquí están|aquí tienes) (las|tus) {_TOOLS}( disponibles)?",
        f"las (siguientes {_TOOLS} están disponibles|{_TOOLS} disponibles son( las siguientes)?)",
        f"puedes? (usar|utilizar) (las siguientes|estas) {_TOOLS}",
    ),
    known_rules=(
        "(llama|invoca|usa) (solo |sólo )?(a )?una (sola )?(herramienta|función) a la vez"
        "( y espera (el resultado|los resultados))?",
    ),
    headings=(
        f"(lista de |uso de )?{_TOOLS}( disponibles)?",
        f"{_CALL}|formato de (las )?llamadas?",
    ),
    call_phrases=(
        f"({_INFINITIVE}|llama|llame|invoca|invoque|usa|use|utiliza|utilice)( a)? {_THEM}",
        f"para ({_INFINITIVE}( a)? {_THEM}|{_INFINITIVE}las),?( respond[ea])?",
        f"{_INFINITIVE}las|llámalas|invócalas",
        f"(para )?{_CALL}",
        f"las {_TOOLS} se (llaman|invocan|usan)",
    ),
    syntax_phrases=(
        "(exactamente )?(así|como sigue|de (esta|la siguiente) (forma|manera)|del siguiente modo)",
        "(exactamente )?((con|en|usando|utilizando|siguiendo) )?"
        f"((este|esta|(el|la) siguiente) {_FORMAT}|(el|la) {_FORMAT} (siguiente|de abajo))",
        "(en|con el|usando el|el) formato xml|en xml|(con )?(el siguiente|este) xml",
    ),
    connectives=(
        "puedes|puede|debes|debe|deben|tienes que|por favor,?",
        "usa|use|usar|utiliza|utilice|utilizar|escribe|escriba|escribir|sigue|seguir",
    ),
    call_words=r"\b(ll[aá]m(a|e|ar|an|ada|adas|alas|arlas)|inv[oó][cq]\w+)\b",
    tool_words=r"\b(herramientas?|función|funciones)\b",
    tag_words=r"\betiquetas?\b",
    format_words=r"\b(formatos?|sintaxis)\b",
    encoding_words=r"\bescapa|bloques? de código",
    closing_words=r"\b(cierr[ae]|cerra(r|das?))\b",
    argument_words=r"\b(parámetro|argumento)s?\b",
    syntax_stems=("etiqueta", "format", "sintax", "escap", "de código"),
    data_format_words=r"\b(fechas?|horas?|tablas?|precios?)\b",
    personas=(
        f"((tú )?eres|usted es|actúa como) ((una?|el|la|nuestr[oa]) |{NAME_START})",
        "tu (tarea|función|rol) es",
    ),
    directives=(
        r"(responde|contesta|ayudas? (a|al))\b",
        r"sé (breve|amable|concis[oa]|cortés)\b",
        rf"(usa|utiliza) (\w+ ){{0,3}}{_TOOLS}\b",
    ),
    sentence_openers="Aquí|Cuando|Debes|Eres|Estas|Llama|No|Nunca|Para|Puedes|Responde|Tienes|Usa",
)
