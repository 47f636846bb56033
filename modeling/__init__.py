"""The models and their maths. These files also ship with a saved model, as its remote code.

They import only their siblings, and this file imports nothing, so that `rows` loads without torch.
"""
