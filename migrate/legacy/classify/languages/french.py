"""The French tables."""

from migrate.legacy.classify.languages.language import NAME_START, Language

_TOOLS = "(outils|fonctions)"
_THEM = f"(un outil|une fonction|(les|ces|des|tes|vos) {_TOOLS}( disponibles| suivante?s)?)"
_CALL = "((un|les|tes|vos) |l')?appels? (d'outils?|de fonctions?)"
_INFINITIVE = "(appeler|invoquer|utiliser)"
_FORMAT = "(format|syntaxe|structure|bloc)( xml)?( exacte?)?"

FRENCH = Language(
    stock_sentences=(
        "(dans cet environnement,? )?((tu as|vous avez) accès (à un ensemble d'|à des |à ces |aux )"
        f"|(tu disposes|vous disposez) (d'un ensemble d'|de ces |des |d')){_TOOLS}( suivante?s)?"
        "( que (tu peux|vous pouvez) utiliser)?"
        "( pour répondre (à la question|aux questions)( de l'utilisateur)?)?",
        f"voici (les|tes|vos|la liste des) {_TOOLS}( disponibles| à (ta|votre) disposition)?",
        f"les {_TOOLS} (suivante?s sont disponibles|disponibles sont( les suivante?s)?)",
        f"(tu peux|vous pouvez) utiliser les {_TOOLS} suivante?s",
    ),
    known_rules=(
        "(n'appelle qu'|appelle |appelez |n'appelez qu')(un seul outil|une seule fonction) "
        "à la fois( et attend(s|ez) le résultat)?",
    ),
    headings=(
        f"(liste des )?{_TOOLS}( disponibles)?",
        f"(format (d'|des ))?appels?( d'outils?| de fonctions?)?|utilisation des {_TOOLS}",
    ),
    call_phrases=(
        f"({_INFINITIVE}|appelle|appelez|invoque|invoquez|utilise|utilisez) {_THEM}",
        f"pour ({_INFINITIVE} {_THEM}|les {_INFINITIVE}),?",
        f"les {_INFINITIVE}|(appelle|appelez|invoque|invoquez)-les",
        f"(pour )?{_CALL}",
        f"les {_TOOLS} (s'appellent|(sont|doivent être|peuvent être) appelée?s)",
    ),
    syntax_phrases=(
        "(exactement )?(ainsi|comme (ceci|suit|ci-dessous)|de cette (façon|manière))",
        "de la (façon|manière) suivante",
        "(exactement )?((avec|dans|selon|en utilisant) )?"
        f"((ce|cette) {_FORMAT}|(le|la|au) {_FORMAT} (suivante?|ci-dessous|ci-dessus))",
        "(au|le) format xml|en xml",
    ),
    connectives=(
        "tu (peux|dois)|vous (pouvez|devez)|veuillez|voici",
        "utilise|utilisez|utiliser|écris|écrivez|écrire",
        "respecte|respectez|doivent (suivre|respecter)",
    ),
    call_words=r"\b(appel(s|le|les|er|ez|ée?s?|lent)?|invoqu\w+)\b",
    tool_words=r"\b(outil|fonction)s?\b",
    tag_words=r"\bbalises?\b",
    format_words=r"\b(syntaxe|formate[rz]?)\b",
    encoding_words="échapp|blocs? de code",
    closing_words=r"\bferm(e[rz]?|ée?s?)\b",
    argument_words=r"\bparamètres?\b",
    syntax_stems=("balise", "syntax", "format", "échapp", "de code"),
    data_format_words=r"\b(heures?|tableaux?|prix)\b",
    personas=(
        f"(tu es|vous êtes) ((une?|le|la|notre) |l['’]|{NAME_START})",
        "(ton|votre) rôle est",
    ),
    directives=(
        r"(réponds|répondez|tu aides|vous aidez|aidez? (les|le client|l['’]utilisateur))\b",
        r"(sois|soyez) (bref|poli|concis|précis|aimable)",
        rf"utilisez? (\w+ ){{0,3}}{_TOOLS}\b",
    ),
    sentence_openers="Appelle|Appelez|Dans|Ne|Pour|"
    "Réponds|Répondez|Si|Tu|Utilise|Utilisez|Voici|Vous",
)
