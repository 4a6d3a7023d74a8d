"""The words of a caption, without Java."""

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))\b"
_WORD = regex.compile(
    rf"{_UNSPACED}|{_CLITIC}|{_LETTERS}(?:(?:[-/&.']|(?<=\d)[,:](?=\d)){_LETTERS})*|[#$%&+=@]",
    regex.V1,
)
_BEFORE_CLITIC = regex.compile(rf"(?<=\w)(?={_CLITIC})")


def caption_words(text: str) -> list[str]:
    """Lower case and without punctuation, close to the Penn Treebank rules that COCO applies."""
    return list(_WORD.findall(_BEFORE_CLITIC.sub(" ", text.lower().replace("’", "'"))))
