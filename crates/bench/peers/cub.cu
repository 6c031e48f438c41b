// The GPU peer: each workload as a chain of CUB calls, with its scratch preallocated and its key range known.
//
// Reads one request a line, and answers each with a line of JSON (see src/peers/mod.rs):
//   table VALUES WIDTH LISTS KEYS   makes a table; LISTS + 1 offsets of 32 bits follow, unless LISTS is 0
//   run QUERY REPEATS               times a query on it
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <iostream>
#include <map>
#include <optional>

#include "harness.cuh"

constexpr float THRESHOLD = 0.25f;
constexpr int TOP = 10;

// Lists of exactly this length fit one block's radix sort, which beats the segmented sort.
constexpr int SORT_THREADS = 512, SORT_ITEMS = 8, BLOCK_LIST = SORT_THREADS * SORT_ITEMS;

struct Table {
    int size, width, lists, key_count;
    std::vector<int> host_offsets;
    // The offsets' scan reads one value past the end.
    Buffer<char> bytes{size_t(size + 1) * width};
    Buffer<int> offsets{size_t(lists) + 1};
    Buffer<unsigned> keys{key_count ? size_t(size) : 0};
    Buffer<char> scratch{size_t(size) * 16 + (256 << 20)};

    float* floats() const { return reinterpret_cast<float*>(bytes.data); }
    double* doubles() const { return reinterpret_cast<double*>(bytes.data); }

    bool fits_block_sort() const {
        for (int list = 0; list <= lists; ++list)
            if (host_offsets[list] != int64_t(list) * BLOCK_LIST) return false;
        return true;
    }
};

#define CUB(table, function, ...)                                            \
    do {                                                                     \
        size_t available = (table).scratch.size;                             \
        check(cub::function((table).scratch.data, available, __VA_ARGS__)); \
    } while (false)

// The same numbers as `random` in src/data.rs.
__device__ uint64_t random_bits(uint64_t stream, uint64_t index) {
    uint64_t z = ((stream << 40) + index + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

void generate(Table& t) {
    float* floats = t.floats();
    double* doubles = t.doubles();
    unsigned* keys = t.keys;
    uint64_t key_count = t.key_count, width = t.width;
    for_each(t.size, [=] __device__(int i) {
        if (width == 4) floats[i] = (random_bits(0, i) >> 40) * 0x1p-24f;
        if (width == 8) doubles[i] = (random_bits(0, i) >> 11) * 0x1p-53;
        if (key_count) keys[i] = (random_bits(1, i) >> 32) * key_count >> 32;
    });
    if (t.lists) check(cudaMemcpy(t.offsets, t.host_offsets.data(), t.offsets.size * sizeof(int), cudaMemcpyDefault));
}

// ---- Pieces that several chains share

__device__ float midpoint(float low, float high) { return 0.5 * (double(low) + high); }

// Writes each list's sorted values, or only its median.
__global__ void block_sort(const float* values, float* sorted, float* medians) {
    using Sort = cub::BlockRadixSort<float, SORT_THREADS, SORT_ITEMS>;
    __shared__ Sort::TempStorage storage;
    __shared__ float below_middle;
    size_t first = size_t(blockIdx.x) * BLOCK_LIST + threadIdx.x;
    float items[SORT_ITEMS];
    for (int i = 0; i < SORT_ITEMS; ++i) items[i] = values[first + i * SORT_THREADS];
    Sort(storage).SortBlockedToStriped(items);
    if (sorted) {
        for (int i = 0; i < SORT_ITEMS; ++i) sorted[first + i * SORT_THREADS] = items[i];
        return;
    }
    if (threadIdx.x == SORT_THREADS - 1) below_middle = items[SORT_ITEMS / 2 - 1];
    __syncthreads();
    if (threadIdx.x == 0) medians[blockIdx.x] = midpoint(below_middle, items[SORT_ITEMS / 2]);
}

void block_sort_lists(const Table& t, const float* values, float* sorted, float* medians) {
    block_sort<<<t.lists, SORT_THREADS>>>(values, sorted, medians);
}

void segmented_sort(const Table& t, const float* values, float* sorted, int size, const int* offsets) {
    CUB(t, DeviceSegmentedSort::SortKeys, values, sorted, size, t.lists, offsets, offsets + 1);
}

void segmented_sum(const Table& t, const float* values, double* sums, const int* starts, const int* ends) {
    CUB(t, DeviceSegmentedReduce::Sum, values, sums, t.lists, starts, ends);
}

double total_of(const Table& t, const double* values, int size, double* total) {
    CUB(t, DeviceReduce::Sum, values, total, size);
    return fetch(total);
}

struct Passes {
    __host__ __device__ int operator()(float value) const { return value > THRESHOLD; }
};

// ---- The ceilings

__global__ void read_all(const uint4* words, size_t size, unsigned* never_written) {
    unsigned seen = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
        uint4 word = words[i];
        seen |= word.x | word.y | word.z | word.w;
    }
    if (seen == ~0u) *never_written = seen;
}

size_t input_bytes(const Table& t) { return size_t(t.size) * t.width + t.keys.size * sizeof(unsigned); }

Answer read_once(const Table& t, int repeats) {
    Buffer<uint4> words(input_bytes(t) / sizeof(uint4));
    Buffer<unsigned> sink(1);
    // Values of the table's own kind: the time to read memory can depend on what it holds.
    for (size_t at = 0, step = t.bytes.size / sizeof(uint4); step && at < words.size; at += step)
        check(cudaMemcpy(words + at, t.bytes, std::min(step, words.size - at) * sizeof(uint4), cudaMemcpyDefault));
    return {"one read", median_ms(repeats, [&] { read_all<<<2048, 512>>>(words, words.size, sink); })};
}

Answer pinned_copy(const Table& t, int repeats) {
    Pinned<char> pinned(input_bytes(t));
    return {"pinned copy", median_ms(repeats, [&] { pinned.upload(t.scratch); })};
}

// ---- Lists

Answer pipeline(const Table& t, int repeats) {
    Buffer<int> kept_before(t.size + 1), kept_offsets(t.lists + 1), kept_count(1);
    Buffer<float> kept(t.size), sorted(t.size);
    Buffer<double> medians(t.lists), total(1);
    double result;
    double ms = median_ms(repeats, [&] {
        auto passes = thrust::make_transform_iterator(t.floats(), Passes{});
        CUB(t, DeviceScan::ExclusiveSum, passes, kept_before.data, t.size + 1);
        const int *before = kept_before, *from = t.offsets;
        for_each(t.lists + 1, [=, to = kept_offsets.data] __device__(int i) { to[i] = before[from[i]]; });
        CUB(t, DeviceSelect::If, t.floats(), kept.data, kept_count.data, t.size, Passes{});
        segmented_sort(t, kept, sorted, fetch(kept_count.data), kept_offsets);
        for_each(t.lists, [values = sorted.data, offsets = kept_offsets.data, out = medians.data] __device__(int i) {
            int start = offsets[i], n = offsets[i + 1] - start;
            out[i] = n ? midpoint(values[start + (n - 1) / 2], values[start + n / 2]) : 0;
        });
        result = total_of(t, medians, t.lists, total);
    });
    return {"select, segmented sort", ms, {1, result, 0}};
}

Answer list_sort(const Table& t, int repeats) {
    Buffer<float> sorted(t.size);
    double ms = median_ms(repeats, [&] { segmented_sort(t, t.floats(), sorted, t.size, t.offsets); });
    Answer segmented{"segmented sort", ms, digest(sorted)};
    if (!t.fits_block_sort()) return segmented;
    ms = median_ms(repeats, [&] { block_sort_lists(t, t.floats(), sorted, nullptr); });
    return ms < segmented.ms ? Answer{"block radix sort", ms, digest(sorted)} : segmented;
}

Answer list_sum(const Table& t, int repeats) {
    Buffer<double> sums(t.lists);
    double ms = median_ms(repeats, [&] { segmented_sum(t, t.floats(), sums, t.offsets, t.offsets + 1); });
    return {"segmented reduce", ms, digest(sums)};
}

struct Between {
    double low, high;
    __host__ __device__ bool operator()(double value) const { return low <= value && value <= high; }
};

Answer range_filter(const Table& t, int repeats) {
    Buffer<double> kept(t.size), packed(t.size);
    Buffer<int> counts(t.lists);
    Pinned<int> host_counts(t.lists);
    double ms = median_ms(repeats, [&] {
        for (int list = 0; list < t.lists; ++list) {
            int start = t.host_offsets[list], size = t.host_offsets[list + 1] - start;
            Between range{list / 200.0, list / 200.0 + 0.25};
            CUB(t, DeviceSelect::If, t.doubles() + start, kept + start, counts + list, size, range);
        }
        host_counts.download(counts);
    });
    packed.size = 0;
    for (int list = 0; list < t.lists; packed.size += host_counts.data[list++]) {
        size_t bytes = host_counts.data[list] * sizeof(double);
        check(cudaMemcpy(packed + packed.size, kept + t.host_offsets[list], bytes, cudaMemcpyDefault));
    }
    return {"a select for each list", ms, digest(packed)};
}

// ---- Lists of BLOCK_LIST values

Answer median(const Table& t, int repeats) {
    Buffer<float> medians(t.lists);
    Pinned<float> result(t.lists);
    double ms = median_ms(repeats, [&] {
        block_sort_lists(t, t.floats(), nullptr, medians);
        result.download(medians);
    });
    return {"block radix sort", ms, digest(medians)};
}

Answer mad(const Table& t, int repeats) {
    Buffer<float> medians(t.lists), deviations(t.size);
    Pinned<float> result(t.lists);
    double ms = median_ms(repeats, [&] {
        block_sort_lists(t, t.floats(), nullptr, medians);
        for_each(t.size, [values = t.floats(), centres = medians.data, out = deviations.data] __device__(int i) {
            out[i] = fabsf(values[i] - centres[i / BLOCK_LIST]);
        });
        block_sort_lists(t, deviations, nullptr, medians);
        result.download(medians);
    });
    return {"two block radix sorts", ms, digest(medians)};
}

Answer trimmed_mean(const Table& t, int repeats) {
    constexpr int CUT = BLOCK_LIST / 10;
    Buffer<float> sorted(t.size);
    Buffer<int> starts(t.lists), ends(t.lists);
    Buffer<double> means(t.lists);
    Pinned<double> result(t.lists);
    for_each(t.lists, [starts = starts.data, ends = ends.data] __device__(int i) {
        starts[i] = i * BLOCK_LIST + CUT;
        ends[i] = (i + 1) * BLOCK_LIST - CUT;
    });
    double ms = median_ms(repeats, [&] {
        block_sort_lists(t, t.floats(), sorted, nullptr);
        segmented_sum(t, sorted, means, starts, ends);
        for_each(t.lists, [means = means.data] __device__(int i) { means[i] /= BLOCK_LIST - 2 * CUT; });
        result.download(means);
    });
    return {"block radix sort, segmented reduce", ms, digest(means)};
}

Answer top_ten(const Table& t, int repeats) {
    Buffer<float> sorted(t.size), top(t.lists * TOP);
    double ms = median_ms(repeats, [&] {
        block_sort_lists(t, t.floats(), sorted, nullptr);
        for_each(t.lists * TOP, [sorted = sorted.data, top = top.data] __device__(int i) {
            top[i] = sorted[(i / TOP + 1) * BLOCK_LIST - 1 - i % TOP];
        });
    });
    return {"block radix sort", ms, digest(top)};
}

// ---- Flat tables

// A key above the bits of its value. No value is negative, so its bits sort as it does.
struct Row {
    const unsigned* keys;
    const float* values;
    __device__ uint64_t operator()(int i) const { return uint64_t(keys[i]) << 32 | __float_as_uint(values[i]); }
};

struct RowPasses {
    __device__ bool operator()(uint64_t row) const { return __uint_as_float(row) > THRESHOLD; }
};

struct RowKey {
    __host__ __device__ unsigned operator()(uint64_t row) const { return row >> 32; }
};

Answer group(const Table& t, int repeats) {
    Buffer<uint64_t> kept(t.size), sorted(t.size);
    Buffer<unsigned> keys(t.key_count);
    Buffer<int> sizes(t.key_count), starts(t.key_count), count(1);
    Buffer<double> medians(t.key_count), total(1);
    int bits = 32;
    while ((1ll << (bits - 32)) < t.key_count) ++bits;
    double result;
    double ms = median_ms(repeats, [&] {
        auto rows = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), Row{t.keys, t.floats()});
        CUB(t, DeviceSelect::If, rows, kept.data, count.data, t.size, RowPasses{});
        int size = fetch(count.data);
        CUB(t, DeviceRadixSort::SortKeys, kept.data, sorted.data, size, 0, bits);
        auto sorted_keys = thrust::make_transform_iterator(sorted.data, RowKey{});
        CUB(t, DeviceRunLengthEncode::Encode, sorted_keys, keys.data, sizes.data, count.data, size);
        int groups = fetch(count.data);
        CUB(t, DeviceScan::ExclusiveSum, sizes.data, starts.data, groups);
        for_each(groups, [rows = sorted.data, at = starts.data, n = sizes.data, out = medians.data] __device__(int i) {
            out[i] = midpoint(__uint_as_float(rows[at[i] + (n[i] - 1) / 2]), __uint_as_float(rows[at[i] + n[i] / 2]));
        });
        result = total_of(t, medians, groups, total);
    });
    return {"select, packed radix sort", ms, {1, result, 0}};
}

template <class T>
Answer sort_values(const Table& t, const T* values, int repeats) {
    Buffer<T> sorted(t.size);
    double ms = median_ms(repeats, [&] { CUB(t, DeviceRadixSort::SortKeys, values, sorted.data, t.size); });
    return {"radix sort", ms, digest(sorted)};
}

Answer sort(const Table& t, int repeats) {
    return t.width == 4 ? sort_values(t, t.floats(), repeats) : sort_values(t, t.doubles(), repeats);
}

int main() {
    const std::map<std::string, Answer (*)(const Table&, int)> queries{
        {"read", read_once},    {"copy", pinned_copy},          {"pipeline", pipeline}, {"list-sort", list_sort},
        {"list-sum", list_sum}, {"range-filter", range_filter}, {"median", median},     {"mad", mad},
        {"top-10", top_ten},    {"trimmed-mean", trimmed_mean}, {"group", group},       {"sort", sort},
    };
    std::ios::sync_with_stdio(false);
    std::optional<Table> table;
    for (std::string verb; std::cin >> verb;) {
        if (verb == "table") {
            int size, width, lists, key_count;
            std::cin >> size >> width >> lists >> key_count;
            std::vector<int> offsets(lists ? lists + 1 : 0);
            std::cin.ignore().read(reinterpret_cast<char*>(offsets.data()), offsets.size() * sizeof(int));
            table.reset();
            table.emplace(Table{size, width, lists, key_count, std::move(offsets)});
            generate(*table);
            std::cout << "null" << std::endl;
        } else {
            std::string query;
            int repeats;
            std::cin >> query >> repeats;
            std::cout << queries.at(query)(*table, repeats) << std::endl;
        }
    }
}
