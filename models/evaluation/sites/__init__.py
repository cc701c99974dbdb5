"""Evidence across sites: what each says of its people and of a model, and all of them pooled."""
