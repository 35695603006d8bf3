# A descriptor distilled from DINOv2. It needs a GPU, and has run only a few steps on a CPU.
# It fine-tunes the teacher, and then distils the student. Each stage resumes from its own subdirectory of --out.
# To train another student from the same teacher, delete student/ and descriptor.safetensors. The student_ settings,
# unlabelled_data and hold_out_every may then change.
component: descriptor
identity_data: {extra/market1501: 10, extra/cuhk03: 5, extra/cuhk01: 3, extra/ward: 1}
unlabelled_data: [stills]
hold_out_every: 20
teacher_steps: 3000
teacher_learning_rate: 0.0001
student_steps: 12000
checkpoint_every: 2000
