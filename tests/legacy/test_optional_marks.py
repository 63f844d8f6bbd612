"""The phrases by which a description makes its parameter optional, and their near misses."""

import pytest

import migrate
from tests.support.builders import format_definition, format_parameter

OPTIONAL = [
    "Ländercode (optional).",
    "Optionaler Ländercode.",
    "Date de retour (facultative).",
    "Facultatif : le code du pays.",
    "Le code du pays. Optionnel.",
    "Les étiquettes [optionnelles, au plus 9]",
    "Fecha de regreso (opcional).",
    "OPCIONAL. Data de regresso.",
    "Etiquetas (opcionais)",
    "個数（オプション）",
    "個数。オプション。",
    "수량 (선택 사항)",
    "수량. 선택사항.",
    "Defaults to 4.",
    "A ratio. Defaults to 0.5.",
    "A port\nDefaults to 443",
    "A count; defaults to 400.",
    "A count. (Defaults to 4.)",
    "If omitted, today is used.",
    "An invalid day is an error. If\n  omitted, today is used.",
]
REQUIRED = [
    "Die optionalen Extras.",
    "Optionalität des Feldes.",
    "Ländercode (nicht optional).",
    "Les options facultatives du contrat.",
    "Opcionais do veículo.",
    "Facultativo que atiende al paciente.",
    "Seguro (opcional para socios).",
    "オプションの名前",
    "商品（オプション付き）",
    "선택 사항 목록",
    "If omitted, the request is rejected.",
    "If omitted, ValueError.",
    "If omitted, the server\nrefuses the call.",
    "If omitted, e.g. by a 2.0 client, the call fails.",
    "If omitted, the API returns 400.",
    "If omitted, nothing is sent; an exception follows.",
    "Whether to warn if omitted fields are found.",
    "Defaults today.",
    "Der Standard der Verpackung.",
    "O padrão de busca.",
]
REQUIRED_WITH_WARNING = {
    "Pflichtfeld. Die Extras (optional).": "unclear-optional",
    "Obligatoire : le supplément (facultatif).": "unclear-optional",
    "Opcional. Obrigatório.": "unclear-optional",
    "수량 (선택 사항). 필수.": "unclear-optional",
    "Required. Defaults to 4.": "unclear-optional",
    "La fecha es opcional para socios.": "unclear-optional",
    "Ländercode (nicht erforderlich).": "unclear-optional",
    "Data (facultativo)": "unclear-optional",
    "조회 일수 (선택)": "unclear-optional",
    "可选，数量": "unclear-optional",
    "Standardwert ist 5.": "default-in-description",
    "Limite, 10 par défaut.": "default-in-description",
    "Por defecto 21.": "default-in-description",
    "O padrão é 1.": "default-in-description",
    "天数，默认为3": "default-in-description",
    "件数。デフォルトは5。": "default-in-description",
    "개수. 기본값은 5입니다.": "default-in-description",
    "A count (default: 4).": "default-in-description",
    "The region that the client\ndefaults to when it starts.": "default-in-description",
    "Defaults to apply to a new account.": "default-in-description",
    "Defaults to raising an error.": "default-in-description",
}


@pytest.mark.parametrize(
    ("description", "is_required", "rules"),
    [
        *((description, False, []) for description in OPTIONAL),
        *((description, True, []) for description in REQUIRED),
        *((description, True, [rule]) for description, rule in REQUIRED_WITH_WARNING.items()),
    ],
)
def test_description_decides_whether_a_parameter_is_required(description, is_required, rules):
    parameter = format_parameter("v", "int", f"<description>{description}</description>")
    conversion = migrate.to_json(format_definition(parameters=parameter))
    schema = conversion.value["tools"][0]["input_schema"]
    assert ("v" in schema.get("required", ())) == is_required
    assert [item.rule for item in conversion.findings if item.severity != "note"] == rules


@pytest.mark.parametrize("description", OPTIONAL)
def test_required_parameter_with_a_mark_survives_a_round_trip(description):
    properties = {"v": {"type": "integer", "description": description}}
    schema = {"type": "object", "properties": properties, "required": ["v"]}
    tools = [{"name": "act", "description": "Acts.", "input_schema": schema}]
    assert migrate.to_json(migrate.to_xml({"tools": tools}).value).value["tools"] == tools
