# The shipped `light` model. docs/model-card.md describes the data sets.
# It will not give identical weights: they were trained without the samples of rotated, close and absent targets.
sot_data: {sot/train: 24, mot/train: 6, stills: 34, extra/voc2007: 31, extra/coco_val2017_rest: 5}
mot_data:
  mot/train: 10
  mot/train/MOT16-09: 6
  stills: 33
  extra/coco_val2017_rest: 20
  extra/voc2007: 25
  extra/pennfudan: 2
identity_data: {extra/market1501: 3, extra/cuhk03: 2}
identity_share: 0.22
cutout_data: [stills/annotations.json, extra/voc2007/annotations.json, extra/pennfudan/annotations.json]
hold_out_every: 20
steps: 16000
sot_batch: 96
mot_batch: 40
learning_rate: 0.002
backbone_learning_rate: 0.0003
workers: 15
freeze_norms_at: 0.85
checkpoint_every: 2000
