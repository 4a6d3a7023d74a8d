# The files of Gigaword.
extends: bases/summarization
data:
  init_args:
    name: Gigaword
    train: {source: gigaword/train.article.txt, target: gigaword/train.title.txt}
    validation: {source: gigaword/valid.article.filter.txt, target: gigaword/valid.title.filter.txt}
    test: {table: gigaword/test.jsonl, source: text, target: summaries}
    target_language: en
