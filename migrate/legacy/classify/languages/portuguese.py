"""The Portuguese tables."""

from migrate.legacy.classify.languages.language import NAME_START, Language

_TOOLS = "(ferramentas|funções)"
_THEM = f"(uma (ferramenta|função)|((as|estas|essas) )?(seguintes )?{_TOOLS}( disponíveis)?)"
_CALL = f"((uma|a|as|suas) )?chamadas? de (ferramenta|função|{_TOOLS})"
_INFINITIVE = "(chamar|invocar|acionar|usar|utilizar)"
_PRONOUN_FORM = "(chamá|invocá|usá|utilizá)-las"
_FORMAT = "(formato|sintaxe|estrutura|bloco)( xml)?( exat[oa])?"

PORTUGUESE = Language(
    stock_sentences=(
        "(neste ambiente,? )?(você tem|tens|tem) acesso "
        f"(a um conjunto de|a uma série de|às seguintes|a estas|às|a) {_TOOLS}"
        "( que (você )?podes? (usar|utilizar))?"
        "( para responder (à pergunta|às perguntas|a pergunta)( do (usuário|utilizador))?)?",
        f"(estas são|aqui estão) as (suas )?{_TOOLS}( disponíveis)?",
        f"as (seguintes {_TOOLS} estão disponíveis|{_TOOLS} disponíveis são( as seguintes)?)",
        f"(você )?podes? (usar|utilizar) (as seguintes|estas) {_TOOLS}",
    ),
    known_rules=(
        "(chame|invoque|use) (apenas |somente |só )?uma (ferramenta|função) (por|de cada) vez"
        "( e aguarde (o resultado|os resultados))?",
    ),
    headings=(
        f"(lista de |uso de )?{_TOOLS}( disponíveis)?",
        f"{_CALL}|formato d(e|as?) chamadas?",
    ),
    call_phrases=(
        f"({_INFINITIVE}|chame|chama|invoque|use|usa|utilize) {_THEM}",
        f"para ({_INFINITIVE} {_THEM}|{_PRONOUN_FORM}),?",
        f"{_PRONOUN_FORM}|(chame|invoque)-as",
        f"(para )?{_CALL}",
        f"as {_TOOLS} (são|devem ser|podem ser) (chamadas|invocadas)",
    ),
    syntax_phrases=(
        "(exatamente )?(assim|como (se )?segue|(desta|da seguinte) (forma|maneira))",
        "(exatamente )?((com|usando|utilizando|seguindo) )?"
        f"((n?este|n?esta|n?[oa] seguinte) {_FORMAT}|n?[oa] {_FORMAT} (seguinte|abaixo|a seguir))",
        "(em|no|com o|usando o|o) formato xml|em xml",
    ),
    connectives=(
        "você|pode|podes|deve|deves|devem|por favor,?",
        "use|usa|usar|utilize|utilizar|escreva|escrever|siga|seguir",
    ),
    call_words=r"\b(cham(a|e|á|ar|ada|adas)|invo[cq]\w+)\b",
    tool_words=r"\b(ferramentas?|função|funções)\b",
    tag_words=r"\bmarcaç(ão|ões)\b",
    format_words=r"\bsintaxe\b",
    encoding_words="blocos? de código",
    closing_words=r"\bfech(e|ar|adas?)\b",
    argument_words=r"\bparâmetros?\b",
    syntax_stems=("marcaç", "sintax", "de código"),
    data_format_words=r"\b(datas|tabelas?|preços?)\b",
    personas=(
        f"(você é|tu és|atue como) ((uma?|o|a) |{NAME_START})",
        "(sua tarefa|seu papel|sua função) é",
    ),
    directives=(
        r"(responda|ajude|você ajuda)\b",
        r"seja (breve|educad[oa]|concis[oa]|gentil)\b",
        rf"(use|utilize) (\w+ ){{0,3}}{_TOOLS}\b",
    ),
    sentence_openers="Aqui|Chame|Não|Neste|Quando|Responda|Se|Sempre|Você",
)
