# The paper's full recipe, for 8 GPUs. Paths are relative to --data; docs/data.md describes each layout.
# It shares the other recipes' sampling and added losses: mosaics, a presence score and an appearance embedding.
# For several machines, run this on each, with a shared --out:
#   torchrun --nproc-per-node 8 --nnodes 2 --rdzv-backend c10d --rdzv-endpoint HOST:29400 \
#       -m utt_ros.cli train config/train/paper.yaml --data data --out runs/paper
model:
  backbone: timm/resnet50.a1_in1k
  revision: 767268603ca0cb0bfe326fa87277f19c419566ef
  detection_head: deformable
  stride: 16
  channels: 512
  heads: 8
  roi_size: 7
  layers: 6
  roi_context: 1
  crop_size: 352
  crop_context: 6
  proposal_decoder: corners
  frame_size: 800 # as mot_size: Deformable DETR's boxes are fractions of the image
sot_data:
  coco/train2017: 1
  trackingnet: 1
  lasot/training_set.txt: 1
  got10k/train: 1
mot_data:
  mot/train: 1
  crowdhuman/annotation_train.odgt: 1
steps: 800000
sot_batch: 64
mot_batch: 16

# These, and the data sets' shares, are this project's choices.
mot_size: 800
mot_targets: 150
learning_rate: 0.0001
backbone_learning_rate: 0.00001
weight_decay: 0.0001
workers: 8
checkpoint_every: 2000
