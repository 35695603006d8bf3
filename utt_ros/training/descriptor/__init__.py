"""Training of the person descriptor: fine-tune a teacher on identities, then distil it."""
