"""The data set, its splits, patches and augmentation."""
