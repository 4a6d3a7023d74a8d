# The exploring agents on twelve games, in about five hours on one core.
#   stepcredit run textgames_explore --output runs/textgames_explore
stages:
  go_explore:
    config: textgames/go_explore
    for_each: &games
      data.story: [adventureland, detective, pentari, balances, gold, jewel, deephome, karn,
                   ludicorp, zork1, zork3, yomomma]
  sac_explore:
    config: textgames/sac_explore
    set: {trainer.max_steps: 2000, data.share_findings: true}
    for_each: {data.story: [detective, zork1], seed_everything: [1, 2, 3]}
  unchecked:
    config: [textgames/go_explore, overlays/unchecked_actions]
    set: {trainer.max_time: "00:00:01:30"}
    for_each: *games
