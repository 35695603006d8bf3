# Further training of `light` on more data. It needs a GPU, and has run only a few steps on a CPU.
# docs/model-card.md describes the data sets, except these. They are in COCO's format, scaled to about 416 pixels,
# and no shipped weights were trained on them:
#   extra/voc2012   PASCAL VOC 2012 trainval (Everingham et al.), outlined from its masks: 11,548 images, Flickr's terms
#   extra/capston2  Capston2 version 11 (Roboflow Universe), one copy of each frame: 1,192 images, CC BY 4.0
#   extra/ccp       Clothing Co-Parsing, for cut-outs only: 1,001 people, terms not checked
start_from: light
sot_data:
  sot/train: 20
  mot/train: 5
  crowd/train: 2
  stills: 18
  extra/voc2007: 13
  extra/voc2012: 39
  extra/coco_val2017_rest: 3
mot_data:
  mot/train: 7
  mot/train/MOT16-09: 4
  crowd/train: 4
  stills: 22
  extra/coco_val2017_rest: 11
  extra/voc2007: 11
  extra/voc2012: 35
  extra/capston2: 6
identity_data: {extra/market1501: 10, extra/cuhk03: 5, extra/cuhk01: 3}
identity_share: 0.18
cutout_data:
  - stills/annotations.json
  - extra/voc2007/annotations.json
  - extra/voc2012/annotations.json
  - extra/ccp/annotations.json
hold_out_every: 20
steps: 20000
sot_batch: 96
mot_batch: 32
mot_size: 448
learning_rate: 0.0015
backbone_learning_rate: 0.0004
workers: 14
freeze_norms_at: 0.85
checkpoint_every: 1000
