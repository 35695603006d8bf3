# Evidence weights like the shipped ones. docs/model-card.md describes the data sets.
component: evidence
data: [mot/train, crowd/train, sot/train]
rounds: 2
scenes_per_subject: 2
