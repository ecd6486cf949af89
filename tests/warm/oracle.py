"""What a style sheet pulls in, by tinycss2's tokens; and a srcset's URLs, by the steps of the HTML standard."""

import tinycss2

SPACE = " \t\r\n\f"


def css_references(text):
    return list(_within(tinycss2.parse_component_value_list(text, skip_comments=True), "", False))


def _within(tokens, rule, takes_strings):
    for token in tokens:
        if token.type == "whitespace" or (token.type == "ident" and rule == "namespace"):
            continue
        wanted = token.type == "url" or (token.type == "string" and (takes_strings or rule == "import"))
        if wanted and rule != "namespace":
            yield token.value, rule == "import"
        elif token.type == "function":
            name = token.lower_name
            takes = name in ("url", "image-set", "-webkit-image-set")
            yield from _within(token.arguments, rule if name == "url" else "", takes)
        elif token.type.endswith("block"):
            yield from _within(token.content, "", False)
        rule = token.lower_value if token.type == "at-keyword" else ""


def srcset_references(text):
    found, state = [], "between"
    for character in text:
        if state == "between" and character not in f"{SPACE},":
            found.append(character)
            state = "url"
        elif state == "url" and character in SPACE:
            state = "between" if found[-1].endswith(",") else "descriptors"
        elif state == "url":
            found[-1] += character
        elif state == "descriptors":
            state = {",": "between", "(": "parentheses"}.get(character, state)
        elif state == "parentheses" and character == ")":
            state = "descriptors"
    return [url.rstrip(",") for url in found]
