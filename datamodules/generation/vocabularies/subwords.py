"""A vocabulary of subwords, through SentencePiece."""

import io
from collections.abc import Iterable, Sequence

import sentencepiece

from ...errors import InputError
from .base import Vocabulary


class SubwordVocabulary(Vocabulary):
    """A subword vocabulary that loses no character: rare ones are spelt as bytes."""

    kind = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def train(
        cls, sentences: Iterable[str], size: int, character_coverage: float
    ) -> "SubwordVocabulary":
        """Learn at most `size` BPE pieces."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=character_coverage,
                byte_fallback=True,
                # The default, NFKC, turns Chinese punctuation into ASCII, which BLEU counts wrong.
                normalization_rule_name="identity",
                pad_id=cls.pad,
                unk_id=cls.unknown,
                bos_id=cls.start,
                eos_id=cls.end,
                minloglevel=2,
            )
        except RuntimeError as error:
            raise InputError(
                f"Could not learn a vocabulary of {size} pieces. It needs room for 260 reserved "
                "pieces and the alphabet: raise vocabulary_size or lower character_coverage. "
                f"SentencePiece said: {error}"
            ) from error
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def pieces(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(len(self)))))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._processor.encode(list(texts), add_eos=True))

    def decode(self, sequences: Iterable[list[int]], copied: Sequence[str] = ()) -> list[str]:
        # Byte pieces can spell a line break.
        return [" ".join(self._processor.decode(ids).split()) for ids in sequences]
