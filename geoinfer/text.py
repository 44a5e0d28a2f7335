"""Text files as editors and spreadsheets save them."""


def decode_text(content: bytes) -> str:
    """By its byte order mark, else as UTF-8, else as Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if not content:
        return ""  # The library would warn of undecodable characters.
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
