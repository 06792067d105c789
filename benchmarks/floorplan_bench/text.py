"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With control characters, line breaks and changes of direction spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
