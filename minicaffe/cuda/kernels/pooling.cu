// Pooling. x is (planes, height, width) and y is (planes, rows, columns).
//
// Every thread owns one element of the result: a window going forward, and a pixel going back.
// So no two threads write the same place, however much the windows overlap.
#include "common.cuh"

// The rows top .. bottom-1 and the columns left .. right-1.
struct Box {
  int top, bottom, left, right;
};

// The pixels under one window, without the padding.
__device__ __forceinline__ Box pixels_under(const Window& w, int row, int column) {
  int top = row * w.stride_h - w.pad_top, left = column * w.stride_w - w.pad_left;
  return {max(top, 0), min(top + w.kernel_h, w.height), max(left, 0),
          min(left + w.kernel_w, w.width)};
}

// Along one axis, how many windows start at or before a place on the padded image.
__device__ __forceinline__ int started_by(int place, int stride, int windows) {
  return place < 0 ? 0 : min(place / stride + 1, windows);
}

// The windows over one pixel.
__device__ __forceinline__ Box windows_over(const Window& w, int rows, int columns, int pixel) {
  int y = pixel / w.width + w.pad_top, x = pixel % w.width + w.pad_left;
  return {started_by(y - w.kernel_h, w.stride_h, rows), started_by(y, w.stride_h, rows),
          started_by(x - w.kernel_w, w.stride_w, columns), started_by(x, w.stride_w, columns)};
}

#define FOR_EACH_IN(box, row, column)              \
  for (int row = box.top; row < box.bottom; row++) \
    for (int column = box.left; column < box.right; column++)

// `lowest` is what a window gets if it is over no pixel at all.
extern "C" __global__ void max_pool(int n, Window w, int rows, int columns, Dtype lowest,
                                    const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) {
    const Dtype* image = x + i / (rows * columns) * w.height * w.width;
    Box pixels = pixels_under(w, i / columns % rows, i % columns);
    Dtype best = lowest;
    FOR_EACH_IN(pixels, row, column) {
      Dtype value = image[row * w.width + column];
      if (value > best || isnan(value)) best = value;
    }
    y[i] = best;
  }
}

// The first pixel in a box that has some value.
__device__ __forceinline__ int find(const Dtype* image, int width, Box pixels, Dtype value) {
  FOR_EACH_IN(pixels, row, column) {
    if (image[row * width + column] == value) return row * width + column;
  }
  return -1;
}

// In a tie, each maximum gets the window's gradient, unless `first_only` is set.
extern "C" __global__ void max_pool_gradient(int n, Window w, int rows, int columns, int first_only,
                                             const Dtype* x, const Dtype* y, const Dtype* dy,
                                             Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) {
    int plane = i / (w.height * w.width), pixel = i % (w.height * w.width);
    const Dtype* image = x + (i - pixel);
    Box windows = windows_over(w, rows, columns, pixel);
    Dtype sum = 0;
    FOR_EACH_IN(windows, row, column) {
      int window = (plane * rows + row) * columns + column;
      if (x[i] != y[window]) continue;
      if (first_only && find(image, w.width, pixels_under(w, row, column), x[i]) != pixel) continue;
      sum += dy[window];
    }
    dx[i] = sum;
  }
}

// `areas` is (rows, columns): what each window's sum is divided by.
extern "C" __global__ void average_pool(int n, Window w, int rows, int columns, const Dtype* areas,
                                        const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) {
    const Dtype* image = x + i / (rows * columns) * w.height * w.width;
    Box pixels = pixels_under(w, i / columns % rows, i % columns);
    Dtype sum = 0;
    FOR_EACH_IN(pixels, row, column) sum += image[row * w.width + column];
    y[i] = sum / areas[i % (rows * columns)];
  }
}

extern "C" __global__ void average_pool_gradient(int n, Window w, int rows, int columns,
                                                 const Dtype* areas, const Dtype* dy, Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) {
    int plane = i / (w.height * w.width), pixel = i % (w.height * w.width);
    Box windows = windows_over(w, rows, columns, pixel);
    Dtype sum = 0;
    FOR_EACH_IN(windows, row, column) {
      sum += dy[(plane * rows + row) * columns + column] / areas[row * columns + column];
    }
    dx[i] = sum;
  }
}
