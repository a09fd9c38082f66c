"""All that `context` needs besides its network: crops, targets, loss, training and read-out."""
