// im2col and its adjoint. `images` is (piece.images, channels, height, width), and `col` is
// (channels, kernel_h, kernel_w, piece.images, piece.rows, piece.columns).
#include "common.cuh"

// A block of window positions.
struct Piece {
  int images, rows, columns;
  int first_row, first_column;
};

// One thread copies one channel of one patch, so n is channels times the piece's size.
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

// Patches overlap, so if each added to its pixels they would race. Instead one thread owns one
// pixel, and gathers from every patch that the pixel is in. n is the size of `images`.
extern "C" __global__ void col2im(int n, int channels, Window w, Piece piece, const Dtype* col,
                                  Dtype* images) {
  GRID_STRIDE_LOOP(index, n) {
    int x = index % w.width, y = index / w.width % w.height;
    int plane = index / w.width / w.height;
    int channel = plane % channels, image = plane / channels;

    Dtype sum = 0;
    for (int i = 0; i < w.kernel_h; i++) {
      int top = y + w.pad_top - i * w.dilation_h;  // of the window whose row i is on this pixel
      int row = top / w.stride_h - piece.first_row;
      if (top % w.stride_h || row < 0 || row >= piece.rows) continue;
      for (int j = 0; j < w.kernel_w; j++) {
        int left = x + w.pad_left - j * w.dilation_w;
        int column = left / w.stride_w - piece.first_column;
        if (left % w.stride_w || column < 0 || column >= piece.columns) continue;
        int cell = (channel * w.kernel_h + i) * w.kernel_w + j;
        sum += col[((cell * piece.images + image) * piece.rows + row) * piece.columns + column];
      }
    }
    images[index] += sum;
  }
}
