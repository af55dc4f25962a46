"""The default model: training for the stock Trainer, export, and prediction."""
