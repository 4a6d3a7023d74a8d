# SAC, RAND and the short comparisons of the text-game results, in about four hours on one core.
#   stepcredit run textgames --output runs/textgames
baseline: plain
set: {data.share_findings: true}
stages:
  sac:
    config: textgames/sac
    set: {trainer.max_time: "00:00:10:00"}
    for_each: &games
      data.story: [adventureland, detective, pentari, balances, gold, jewel, deephome, karn,
                   ludicorp, zork1, zork3, yomomma]
  rand:
    config: textgames/rand_paper
    for_each: *games
  plain:
    config: textgames/sac
    set: &short {trainer.max_steps: 2000}
    for_each: &seeds
      data.story: [detective, zork1]
      seed_everything: [1, 2, 3]
  sac_rs: {config: textgames/sac_rs, set: *short, for_each: *seeds}
  sac_rs_scaled: {config: textgames/sac_rs_scaled, set: *short, for_each: *seeds}
  drrn: {config: textgames/drrn, set: *short, for_each: *seeds}
  gru:
    config: [textgames/sac, overlays/gru]
    set: {trainer.max_steps: 1000}
    for_each: {data.story: [detective, zork1]}
