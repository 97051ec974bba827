"""Object detection. Unless a format says otherwise, a box is (left, top, right, bottom)."""
