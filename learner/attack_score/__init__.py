"""Trains the model of the attack score. docs/attack-model.md describes the method."""
