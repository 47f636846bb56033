"""Training: one loop, and a task for each kind of model."""

from relsieve.settings import TrainingSettings

from .run import train

__all__ = ["TrainingSettings", "train"]
