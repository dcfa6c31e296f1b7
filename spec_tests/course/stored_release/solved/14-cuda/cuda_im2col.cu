// im2col on the GPU
//
// On the CPU you looped over the kernel's cells and let numpy cover the positions. Here the threads
// cover the positions. There are n jobs, to be shared with GRID_STRIDE_LOOP(index, n). A job is to
// copy one channel of one patch, and `index` is a flat index into the shape
//
//     (channels, piece.images, piece.rows, piece.columns)
//
// Here piece.images, .rows and .columns are counts, and `w` is the window.
//
// The two arrays have these shapes. `images` already begins at the piece's first image.
//
//     images    (piece.images, channels, w.height, w.width)
//     col       (channels, w.kernel_h, w.kernel_w, piece.images, piece.rows, piece.columns)
//
// At row r and column c of the piece, cell (i, j) of the kernel is over the pixel
//
//     y = (piece.first_row    + r) * w.stride_h - w.pad_top  + i * w.dilation_h
//     x = (piece.first_column + c) * w.stride_w - w.pad_left + j * w.dilation_w
//
// If that is outside the image, write 0, and do not read.
//
// Check:  python -m exercises check cuda-im2col
// Stuck:  python -m exercises hint cuda-im2col

extern "C" __global__ void im2col(int n, int channels, Window w, Piece piece, const Dtype* images,
                                  Dtype* col) {
  int positions = piece.images * piece.rows * piece.columns;
  GRID_STRIDE_LOOP(index, n) {
    int channel = index / positions, position = index % positions;
    int column = position % piece.columns + piece.first_column;
    int row = position / piece.columns % piece.rows + piece.first_row;
    int image = position / piece.columns / piece.rows;
    const Dtype* plane = images + (image * channels + channel) * w.height * w.width;

    for (int i = 0; i < w.kernel_h; i++) {
      for (int j = 0; j < w.kernel_w; j++) {
        int y = row * w.stride_h - w.pad_top + i * w.dilation_h;
        int x = column * w.stride_w - w.pad_left + j * w.dilation_w;
        bool inside = y >= 0 && y < w.height && x >= 0 && x < w.width;
        int cell = (channel * w.kernel_h + i) * w.kernel_w + j;
        col[cell * positions + position] = inside ? plane[y * w.width + x] : 0;
      }
    }
  }
}
