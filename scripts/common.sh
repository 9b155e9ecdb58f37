# shellcheck shell=bash
# Set-up that the scripts share. Progress goes to stderr, so stdout stays alder's own.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

BUILD_PACKAGES=(gcc libc6-dev make cmake pkg-config libsodium-dev libcbor-dev libuv1-dev libsqlite3-dev
  libutf8proc-dev libncurses-dev libmicrohttpd-dev libwslay-dev nettle-dev)
TEST_PACKAGES=(libcmocka-dev git curl sqlite3 tmux iproute2 nftables faketime valgrind strace file dpkg-dev
  libjansson-dev exfat-fuse exfatprogs ntfs-3g nginx-light)

# install_packages NAME...: installs those that are missing, on Debian and Ubuntu. Elsewhere it only lists them.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "alder needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq </dev/null >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
    </dev/null >&2
}

# install_node_modules FOLDER: Node.js, and what the folder's lock file names.
install_node_modules() {
  command -v npm >/dev/null || install_packages nodejs npm ca-certificates
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] || (cd "$1" && npm ci --loglevel=error >&2)
}

# build FOLDER [CMAKE OPTION...]: builds $TARGETS, or everything. Quiet unless it fails.
build() {
  local folder=$1 log targets
  shift
  read -ra targets <<<"${TARGETS:-all}"
  [[ -d $folder ]] || echo "Building in $folder" >&2
  log=$({ cmake -S "$ROOT" -B "$folder" "$@" &&
    cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}"; } </dev/null 2>&1) || fail "$log"
}

build_command() {
  install_packages "${BUILD_PACKAGES[@]}"
  TARGETS=alder build "$ROOT/build"
}

install_test_tools() {
  install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
  # Ubuntu ships Chromium only as a snap; the browser tests skip where there is none.
  if ! command -v chromium >/dev/null && grep -qs '^ID=debian' /etc/os-release; then
    install_packages chromium
  fi
  install_node_modules "$ROOT"
}

fail() {
  echo "$*" >&2
  exit 1
}
