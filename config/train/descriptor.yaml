# The shipped person descriptor: only its head is trained. docs/model-card.md describes the data sets.
component: descriptor
identity_data: {extra/market1501: 1, extra/cuhk03: 1, extra/cuhk01: 1, extra/ward: 1}
teacher_steps: 0
student_steps: 600
student_learning_rate: 0
head_learning_rate: 0.004
weight_decay: 0.1
