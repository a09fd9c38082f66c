"""From a configuration to its record: the models, their training, and the scores."""
