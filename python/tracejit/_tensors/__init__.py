"""Operations on whole arrays: reductions, shapes and moving elements."""
