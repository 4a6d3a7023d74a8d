# The paper's encoder for a text-game agent: SentencePiece, and GRUs for each network.
#   lightning fit --config textgames/sac --config overlays/gru
model:
  init_args:
    encoder:
      class_path: stepcredit.modules.textgames.GRUEncoder
