r"""Undo the escapes that exports leave in texts: `isn&#39;t`, `&amp;`, a literal `\n`."""

import html
import json
import re

# A text that was exported twice holds `&amp;#39;` or `\\n`. The look-behind keeps a long run of backslashes quick.
ESCAPE = re.compile(
    r"&(?:amp;)*(?P<entity>#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});"
    r"|\\(?<!\\\\)\\*(?:(?P<space>[nrt])|(?P<itself>['\"/])|(?P<codes>u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*))"
)


def unescaped(text: str) -> str:
    return ESCAPE.sub(_meaning, text)


def _meaning(escape: re.Match[str]) -> str:
    if escape["entity"]:
        return html.unescape(f"&{escape['entity']};")
    if escape["codes"]:
        return str(json.loads(f'"\\{escape["codes"]}"'))
    return escape["itself"] or " "
