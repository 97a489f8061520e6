# shellcheck shell=bash
# Installs what .ci/run needs beyond scripts/test. What apt doesn't have goes into $tools.
: "${tools:?source scripts/common.sh first}"

python_tools() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet "${@:2}"
}

# Debian's HIP headers are from ROCm 5 and conda-forge's runtime has none. Triton's wheel has 7's.
hip_headers_of_triton() {
    "$tools/python/bin/pip" install --quiet --no-deps --no-compile --target "$1/wheel" "$2"
    mv "$1/wheel/triton/backends/amd/include" "$1/include"
    rm -rf "$1/wheel"
}

# Prints the folder of a CUDA Toolkit that has both NVRTC and headers, if there is one.
find_cuda() {
    local folder
    for folder in "${CUDA_HOME-}" /usr/local/cuda /opt/cuda; do
        if [[ -f $folder/include/nvrtc.h ]] && compgen -G "$folder/lib*/libnvrtc.so.1[23]" >/dev/null; then
            echo "$folder"
            return
        fi
    done
}

# Sets cuda_dir, hip_dir and header_dirs.
install_tools() {
    install_for_tests
    install_packages pocl-opencl-icd oclgrind clang-format clang-tidy shellcheck locales \
        python3-venv libamdhip64-dev
    locale -a | grep -ix 'de_DE.utf-\?8' >/dev/null || localedef -i de_DE -f UTF-8 de_DE.UTF-8

    once python python_tools ruff==0.17.8 mypy==2.5.0
    once hip-headers hip_headers_of_triton triton==3.6.0
    once hip from_conda_forge hip-runtime-amd=6.3.3 dlpack=1.3
    hip_dir=$tools/hip
    cuda_dir=$(find_cuda)
    if [[ -z $cuda_dir ]]; then
        once cuda from_conda_forge cuda-version=13.0 cuda-nvrtc-dev cuda-cudart-dev
        cuda_dir=$(echo "$tools"/cuda/targets/*)
    fi
    # shellcheck disable=SC2034 # for .ci/run
    header_dirs="$tools/hip-headers;$hip_dir;$cuda_dir"
}
