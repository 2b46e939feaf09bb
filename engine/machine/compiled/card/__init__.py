"""What a card would say of a user's C++ kernel, where our compiler and machine let it pass."""
