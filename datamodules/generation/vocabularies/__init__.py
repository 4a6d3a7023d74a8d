"""Text to token ids and back: subwords, words, or a pretrained model's tokens."""
