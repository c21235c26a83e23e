# Sourced from the repository root by scripts that need llama.cpp's source.
source vendor/pin.env

# Prints the path of the pinned archive, downloading it if need be.
upstream_archive() {
    local name=$CRATE-$CRATE_VERSION.crate
    if [[ -f vendor/$name ]]; then
        echo "vendor/$name"
        return
    fi
    local cache=${CARGO_HOME:-$HOME/.cargo}/registry/cache
    compgen -G "$cache/*/$name" >/dev/null || cargo info --registry crates-io "$CRATE@$CRATE_VERSION" >/dev/null
    compgen -G "$cache/*/$name" | head -n 1
}

# Unpacks the unpatched tree into the folder $1.
unpack_upstream() {
    local archive
    archive=$(upstream_archive)
    echo "$SHA256  $archive" | shasum --algorithm 256 --check --quiet
    mkdir -p "$1"
    tar -xzf "$archive" -C "$1" --strip-components 2 "$CRATE-$CRATE_VERSION/llama.cpp"
}
