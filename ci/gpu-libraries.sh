# shellcheck shell=bash
# Finds the CUDA runtime and NCCL on a machine where dtest was not built.

# Where a toolkit or pip puts them, one folder a line.
usual_library_folders() {
  local site
  printf '%s\n' /usr/local/cuda{,-*}/lib{64,} /opt/cuda/lib64
  {
    timeout 10 python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")' 2>/dev/null || true
    printf '%s\n' {/usr,/usr/local,/opt/*,/opt/*/.venv}/lib/python3*/{site,dist}-packages
  } | while read -r site; do printf '%s\n' "$site"/nvidia/*/lib; done
}

# append_folder_with FILE FOLDER...: puts the first folder that has FILE at the end of LD_LIBRARY_PATH.
append_folder_with() {
  local folder
  for folder in "${@:2}"; do
    [[ -e $folder/$1 ]] || continue
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
    return
  done
}

# loaded_library PROGRAM NAME: prints "FILE => PATH" or "FILE => not found".
loaded_library() { ldd "$1" 2>/dev/null | sed -nE "/^\s*$2\.so/ { s/^\s*//; s/ \(0x.*//; p; }"; }

# find_gpu_libraries PROGRAM: extends LD_LIBRARY_PATH for it. What that variable already names comes first,
# then NCCL_HOME and CUDA_HOME, then what the loader finds by itself, and last the usual places.
find_gpu_libraries() {
  local name home found folders
  for name in libnccl libcudart; do
    if [[ $name == libnccl ]]; then home=${NCCL_HOME:-}; else home=${CUDA_HOME:-}; fi
    found=$(loaded_library "$1" "$name")
    if [[ -n $home ]]; then append_folder_with "${found%% *}" "$home"/lib{64,}; fi
  done
  for name in libnccl libcudart; do
    found=$(loaded_library "$1" "$name")
    [[ $found == *'not found' ]] || continue
    mapfile -t folders < <(usual_library_folders)
    append_folder_with "${found%% *}" "${folders[@]}"
  done
}
