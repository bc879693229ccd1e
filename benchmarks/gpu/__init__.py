"""The models at their real shapes on one device. Needs only torch and transformers."""
