"""Model-labelled sentences that stand beside a skeleton, one on each line, in eight languages."""

FORMAT_SENTENCES = """\
You MUST call the tools using this exact XML format:
To use a tool, output XML in exactly this format:
Use the following format to call them:
Tools are invoked with the following syntax:
Function calls must be written in the XML format shown below.
**Format your tool calls as follows:**
Here is the syntax for calling tools:
You can call a function by writing an XML block like this:
Invoke a function by emitting the XML below.
You'll get the output back as:
Ein Tool-Aufruf sieht so aus:
Funktionsaufrufe müssen wie folgt aussehen:
ツールを呼び出す際は、以下の形式で出力してください。
需要调用工具时，请严格按照如下格式输出：
도구 호출 시 아래 XML 형식을 반드시 따르십시오.
Para usar una herramienta, responde con el siguiente XML:
Para acionar uma função, utilize exatamente a estrutura abaixo:
请按照以下格式调用工具：
要调用工具，请使用以下XML格式：
工具调用的格式如下：
你可以像這樣呼叫工具：
ツールは以下の形式で呼び出してください：
ツールを呼び出すには、次のフォーマットを使用してください。
関数呼び出しの形式は以下の通りです：
다음과 같이 도구를 호출할 수 있습니다:
도구를 호출하려면 다음 형식을 사용하세요:
도구 호출은 아래 XML 형식으로 작성해야 합니다.
Du kannst die Werkzeuge so aufrufen:
Rufe die Tools im folgenden XML-Format auf:
Um ein Werkzeug aufzurufen, verwende dieses Format:
Verwende folgendes Format, um Funktionen aufzurufen:
Tu peux les appeler ainsi :
Pour appeler un outil, utilisez le format suivant :
Vous devez appeler les outils avec cette syntaxe :
Puedes llamar a las herramientas así:
Para usar una herramienta, utiliza el siguiente formato XML:
Llámalas de la siguiente manera:
Você pode chamá-las assim:
Para chamar uma ferramenta, use o seguinte formato:
Chame as ferramentas no formato abaixo:
""".splitlines()

# Each states something that the native interface does not, in words of the vocabulary or near it.
RULES = """\
Always reply in XML format.
Reply to the user in this format:
You must call a tool before you reply, like this:
You must call a tool, like this:
You must use all of the following tools.
You must use the tools.
You must not call the tools like this:
You can't call the tools in XML.
Call one tool in this format:
Call each tool once, as follows:
Call the tools in this order:
Call the tools again like this:
Only call tools in this format:
First call a tool like this:
If needed, call a tool like this:
Call the user like this:
Use the tools to write XML.
Use the tools to format the XML.
Use a tool for XML.
Use the XML tool.
Use the format function.
Call the XML format tool.
Use the tool output in XML format.
Write the tool output as XML.
Format tool results as XML.
Write the function in this format:
Write your functions like this:
Reply in XML format using the tools.
Use the tools and reply in this format:
Use the tools to answer, as follows:
Respond with a function call in this format:
You may write XML using tools.
Call the search tool like this:
Call the tools in parallel, like this:
Call the tools in JSON format.
Use the tools as you write XML.
Call {tool} like this:
请用XML格式回答用户。
不要按以下格式调用工具：
必须先按以下格式调用工具：
每次只能按以下格式调用工具：
如果需要，请这样调用工具：
请使用工具输出XML格式。
请调用工具生成XML。
请使用XML工具。
请按以下格式输出工具结果：
请按以下格式编写函数：
你必须使用以下工具。
请按以下格式调用所有工具：
请按以下格式调用退款工具：
请这样调用工具两次：
请使用以下格式的工具：
回答前请按以下格式调用工具：
可以不按以下格式调用工具：
你可以这样称呼用户：
请按顺序这样调用工具：
请使用工具，以XML格式回复。
XML形式で回答してください。
ツールを以下の形式で呼び出さないでください：
必ず最初にツールを次のように呼び出してください：
ツールは一度だけ次の形式で呼び出します：
必要な場合は次のように呼び出してください：
ツールを使用してXML形式で出力してください。
ツールはXML形式で出力します。
ツールの結果を以下の形式で出力してください：
関数を以下の形式で記述してください：
以下のツールを使用してください。
すべてのツールを次の形式で呼び出してください：
返金ツールを次のように呼び出します：
担当者を次のように呼び出してください：
回答の前に次のように呼び出してください：
XMLツールを使用してください。
ツールは順番に次の形式で呼び出します：
次の形式で呼び出してはいけません：
ツールを次のように二回呼び出します：
항상 XML 형식으로 답변하세요.
다음과 같이 도구를 호출하지 마세요:
먼저 다음과 같이 도구를 호출하세요:
필요하면 다음 형식으로 도구를 호출하세요:
다음 형식으로 도구를 한 번 호출하세요:
도구를 사용하여 XML 형식으로 작성하세요.
도구 결과를 다음 형식으로 작성하세요:
함수를 다음 형식으로 작성하세요:
다음 도구를 사용해야 합니다.
모든 도구를 다음과 같이 호출하세요:
환불 도구를 다음과 같이 호출하세요:
상담원을 다음과 같이 호출하세요:
답변 전에 다음과 같이 도구를 호출하세요:
XML 도구를 사용하세요.
다음과 같이 도구를 호출할 수 없습니다:
다음 형식으로만 도구를 호출하세요:
도구를 순서대로 다음과 같이 호출하세요:
Antworte immer im XML-Format.
Du musst zuerst ein Werkzeug so aufrufen:
Du darfst die Werkzeuge nicht so aufrufen:
Rufe kein Werkzeug so auf:
Rufe nur ein Werkzeug wie folgt auf:
Rufe alle Werkzeuge so auf:
Rufe sie ausschließlich im folgenden XML-Format auf.
Rufe sie so an:
Rufe ein Werkzeug so oft auf wie nötig:
Verwende die Werkzeuge, um XML zu schreiben.
Verwende ein Tool für XML.
Nutze das XML-Tool.
Schreibe die Funktionen in diesem Format:
Formatiere die Ergebnisse der Werkzeuge als XML.
Du musst die folgenden Werkzeuge verwenden.
Wenn nötig, rufe ein Werkzeug so auf:
Rufe die Werkzeuge nacheinander so auf:
Rufe den Kunden wie folgt auf:
Réponds toujours au format XML.
N'appelle pas les outils ainsi :
Appelle d'abord un outil comme ceci :
Appelle un seul outil avec ce format :
Appelle tous les outils ainsi :
Si besoin, appelle un outil comme suit :
Utilise les outils pour écrire en XML.
Utilise l'outil XML.
Utilise un outil pour le format XML.
Écris les fonctions dans ce format :
Écris le résultat des outils en XML.
Tu dois utiliser les outils suivants.
Appelle le client ainsi :
Appelle les outils dans cet ordre :
Tu dois appeler un outil avant de répondre, comme ceci :
Utilise les outils et réponds en XML.
Appelez uniquement les outils en XML.
Responde siempre en formato XML.
No llames a las herramientas así:
No puedes llamar a las herramientas así:
Primero llama a una herramienta así:
Llama solo a una herramienta con este formato:
Llama a todas las herramientas así:
Si hace falta, llama a una herramienta así:
Usa las herramientas para escribir en XML.
Usa la herramienta XML.
Usa una herramienta para el formato XML.
Escribe las funciones en este formato:
Escribe el resultado de las herramientas en XML.
Debes usar las siguientes herramientas.
Llama al cliente de esta manera:
Llama a las herramientas en este orden:
Debes llamar a una herramienta antes de responder, así:
Usa las herramientas y responde en XML.
Responda sempre em formato XML.
Não chame as ferramentas assim:
Primeiro chame uma ferramenta assim:
Chame apenas uma ferramenta neste formato:
Chame todas as ferramentas assim:
Se necessário, chame uma ferramenta assim:
Use as ferramentas para escrever em XML.
Use a ferramenta XML.
Use uma ferramenta para o formato XML.
Escreva as funções neste formato:
Escreva o resultado das ferramentas em XML.
Você deve usar as seguintes ferramentas.
Chame o cliente desta forma:
Chame as ferramentas nesta ordem:
Você deve chamar uma ferramenta antes de responder, assim:
Chame uma ferramenta assim que possível:
Use as ferramentas e responda em XML.
""".splitlines()
