# The shipped `full` model. docs/model-card.md describes the data sets.
# It will not give identical weights: they were trained without the samples of rotated, close and absent targets.
model:
  backbone: facebook/detr-resnet-50
  revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
  frozen_backbone: true
  detection_head: detr
teacher: light
sot_data: {sot/train: 30, mot/train: 10, stills: 60}
mot_data: {mot/train: 30, mot/train/MOT16-09: 10, stills: 60}
cutout_data: [stills/annotations.json]
hold_out_every: 20
tasks: [sot, mot]
steps: 4400
sot_batch: 6
mot_batch: 2
mot_size: 320
learning_rate: 0.003
backbone_learning_rate: 0.00003
weight_decay: 0.02
freeze_norms_at: 0.5
bfloat16_on_cpu: true
workers: 0
