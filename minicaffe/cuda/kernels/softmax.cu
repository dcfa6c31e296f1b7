// Softmax, and the kernels that compare scores with labels, whose type is `Other`.
//
// A label that is no class is never used as an index. It sets off `alarm`, which the host raises
// as an error the next time that it waits for the GPU.
#include "common.cuh"

// The scores are (outer, classes, inner), so there are outer·inner samples.
struct Scores {
  int outer, classes, inner;
  int ignores, ignore_label;  // whether one label means "leave this sample out", and which
};

// Where a sample's score for class c is.
__device__ __forceinline__ int place(const Scores& s, int sample, int c) {
  return (sample / s.inner * s.classes + c) * s.inner + sample % s.inner;
}

__device__ __forceinline__ bool counts(const Scores& s, Other label, int* alarm) {
  if (s.ignores && label == s.ignore_label) return false;
  if (label >= 0 && label < s.classes) return true;
  atomicAdd(alarm, 1);
  return false;
}

// Write one sample's probabilities, and return minus the logarithm of that of class `label`.
__device__ __forceinline__ Dtype softmax_of(const Scores& s, int sample, int label, const Dtype* x,
                                            Dtype* p) {
  x += place(s, sample, 0);
  p += place(s, sample, 0);
  Dtype largest = x[0];
  double total = 0;  // a float that had reached 1 would not notice a thousand tiny terms
  for (int c = 1; c < s.classes; c++) largest = max(largest, x[c * s.inner]);
  for (int c = 0; c < s.classes; c++) total += exp(x[c * s.inner] - largest);
  for (int c = 0; c < s.classes; c++) p[c * s.inner] = exp(x[c * s.inner] - largest) / Dtype(total);
  return log(total) - (x[label * s.inner] - largest);
}

extern "C" __global__ void softmax(int samples, Scores s, const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(sample, samples) softmax_of(s, sample, 0, x, y);
}

extern "C" __global__ void softmax_gradient(int samples, Scores s, const Dtype* y, const Dtype* dy,
                                            Dtype* dx) {
  GRID_STRIDE_LOOP(sample, samples) {
    double mean = 0;
    for (int c = 0; c < s.classes; c++) mean += y[place(s, sample, c)] * dy[place(s, sample, c)];
    for (int c = 0; c < s.classes; c++) {
      int i = place(s, sample, c);
      dx[i] = y[i] * (dy[i] - mean);
    }
  }
}

// One block works out each sample's share of the loss: scale·weight / divisor. A negative divisor
// stands for the sum of the weights. `weights` may be null.
extern "C" __global__ void loss_shares(Scores s, Dtype scale, Dtype divisor, const Other* labels,
                                       const Dtype* weights, Dtype* shares, int* alarm) {
  Dtype sum = 0;
  BLOCK_STRIDE_LOOP(sample, s.outer * s.inner) {
    shares[sample] = !counts(s, labels[sample], alarm) ? 0 : weights ? weights[sample] : 1;
    sum += shares[sample];
  }
  if (divisor < 0) divisor = block_sum(sum);
  BLOCK_STRIDE_LOOP(sample, s.outer * s.inner) shares[sample] *= divisor == 0 ? 0 : scale / divisor;
}

// `losses` comes in holding the shares. No sample's loss is let past `largest_loss`.
extern "C" __global__ void softmax_with_loss(int samples, Scores s, Dtype largest_loss,
                                             const Dtype* x, const Other* labels, Dtype* p,
                                             Dtype* losses) {
  GRID_STRIDE_LOOP(sample, samples) {
    Other label = labels[sample];
    Dtype loss = softmax_of(s, sample, label >= 0 && label < s.classes ? label : 0, x, p);
    losses[sample] *= loss > largest_loss ? largest_loss : loss;
  }
}

extern "C" __global__ void softmax_with_loss_gradient(int n, Scores s, const Other* labels,
                                                      const Dtype* shares, const Dtype* p,
                                                      const Dtype* dloss, Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) {
    int c = i / s.inner % s.classes, sample = i / s.inner / s.classes * s.inner + i % s.inner;
    dx[i] = (p[i] - (c == labels[sample])) * shares[sample] * *dloss;
  }
}

// Y[i] = -log X[i, label[i]], with the probability kept above `least`.
extern "C" __global__ void cross_entropy(int samples, Scores s, Dtype least, const Dtype* x,
                                         const Other* labels, Dtype* y, int* alarm) {
  GRID_STRIDE_LOOP(sample, samples) {
    Dtype p = counts(s, labels[sample], alarm) ? x[place(s, sample, labels[sample])] : 1;
    y[sample] = -log(p < least ? least : p);
  }
}

// dx comes in holding zeros.
extern "C" __global__ void cross_entropy_gradient(int samples, Scores s, Dtype least,
                                                  const Dtype* x, const Other* labels,
                                                  const Dtype* dy, Dtype* dx, int* alarm) {
  GRID_STRIDE_LOOP(sample, samples) {
    if (!counts(s, labels[sample], alarm)) continue;
    int i = place(s, sample, labels[sample]);
    dx[i] = -dy[sample] / (x[i] < least ? least : x[i]);
  }
}

// One block for each result: the accuracy over all samples, or with `by_class` over those of class
// blockIdx.x. A tie goes to the lower class number, or with `label_loses_ties` never to the label.
extern "C" __global__ void accuracy(int results, int by_class, Scores s, int top_k,
                                    int label_loses_ties, const Dtype* x, const Other* labels,
                                    Dtype* y, int* alarm) {
  int seen = 0, correct = 0;
  BLOCK_STRIDE_LOOP(sample, s.outer * s.inner) {
    Other label = labels[sample];
    if (!counts(s, label, alarm) || (by_class && label != blockIdx.x)) continue;
    Dtype true_score = x[place(s, sample, label)];
    int behind = 0;  // counts the label itself, unless its score is NaN
    for (int c = 0; c < s.classes; c++) {
      Dtype score = x[place(s, sample, c)];
      bool loses_tie = label_loses_ties ? c == label : c >= label;
      behind += score < true_score || (score == true_score && loses_tie);
    }
    seen++;
    correct += s.classes - behind < top_k;
  }
  seen = block_sum(seen);
  correct = block_sum(correct);
  if (threadIdx.x == 0) y[blockIdx.x] = Dtype(correct) / max(seen, 1);
}
