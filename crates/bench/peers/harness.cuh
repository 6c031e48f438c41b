// Memory, timing and answers for the GPU peer.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <utility>
#include <vector>

inline void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::cerr << "the CUB peer failed: " << cudaGetErrorString(status) << std::endl;
    std::exit(1);
}

template <class T>
struct Buffer {
    T* data = nullptr;
    size_t size;

    explicit Buffer(size_t size) : size(size) { check(cudaMalloc(&data, size * sizeof(T))); }
    Buffer(Buffer&& other) : data(std::exchange(other.data, nullptr)), size(other.size) {}
    ~Buffer() { cudaFree(data); }
    operator T*() const { return data; }
};

template <class T>
struct Pinned {
    T* data = nullptr;
    size_t size;

    explicit Pinned(size_t size) : size(size) { check(cudaMallocHost(&data, size * sizeof(T))); }
    Pinned(const Pinned&) = delete;
    ~Pinned() { cudaFreeHost(data); }
    void upload(T* to) const { check(cudaMemcpy(to, data, size * sizeof(T), cudaMemcpyDefault)); }
    void download(const T* from) { check(cudaMemcpy(data, from, size * sizeof(T), cudaMemcpyDefault)); }
};

template <class T>
T fetch(const T* on_device) {
    T value;
    check(cudaMemcpy(&value, on_device, sizeof(T), cudaMemcpyDefault));
    return value;
}

template <class Body>
__global__ void for_each_kernel(int size, Body body) {
    int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index < size) body(index);
}

template <class Body>
void for_each(int size, Body body) {
    for_each_kernel<<<size / 256 + 1, 256>>>(size, body);
}

// The median wall-clock time of `work`, synchronised, after a warm-up.
template <class Work>
double median_ms(int repeats, Work work) {
    std::vector<double> times;
    for (int run = 0; run <= repeats; ++run) {
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        work();
        check(cudaDeviceSynchronize());
        std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
        check(cudaGetLastError());
        if (run > 0) times.push_back(elapsed.count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// As in src/digest.rs.
struct Digest {
    double count, sum, weighted;
};

template <class T>
Digest digest(const Buffer<T>& column) {
    constexpr int PARTS = 1 << 16;
    Buffer<Digest> total(1);
    check(cudaMemset(total, 0, sizeof(Digest)));
    for_each(PARTS, [values = column.data, size = column.size, total = total.data] __device__(int part) {
        double sum = 0, weighted = 0;
        for (size_t i = part; i < size; i += PARTS) {
            sum += values[i];
            weighted += double(values[i]) * (i % 13);
        }
        atomicAdd(&total->sum, sum);
        atomicAdd(&total->weighted, weighted);
    });
    Digest result = fetch(total.data);
    result.count = column.size;
    return result;
}

struct Answer {
    const char* mode;
    double ms;
    Digest digest;
};

inline std::ostream& operator<<(std::ostream& out, const Answer& answer) {
    const Digest& d = answer.digest;
    return out << std::setprecision(17) << R"({"mode": ")" << answer.mode << R"(", "ms": )" << answer.ms
               << R"(, "digest": [[)" << d.count << ", " << d.sum << ", " << d.weighted << "]]}";
}
