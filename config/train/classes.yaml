# Adds your own classes to the shipped `light` model, in minutes on a CPU. People and following do not change.
#   utt train config/train/classes.yaml --data footage --out runs/forklift
# The result inherits the shipped weights' non-commercial terms.
# To adapt people and following too, run finetune.yaml first, and name its result in start_from.
component: classes
start_from: light
data: [train]
# background_data: [coco/val2017] # data sets that show none of the new classes
# classes: [person, forklift] # by default, person and every class that the data labels
