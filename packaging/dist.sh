#!/bin/sh
# Builds the release archives, Debian packages and their checksums in dist/. Run by make dist.
set -eu
VERSION=$(bin/mcpq --version | cut -d' ' -f2)
rm -rf dist

for platform in $PLATFORMS; do
	os=${platform%/*} ARCH=${platform#*/}
	name=mcpq_${VERSION}_${os}_$ARCH
	STAGE=dist/$name
	mkdir -p "$STAGE/completions"
	# shellcheck disable=SC2086 # BUILD_FLAGS is several words
	GOOS=$os GOARCH=$ARCH CGO_ENABLED=0 go build $BUILD_FLAGS -o "$STAGE/" .
	cp -R README.md CHANGELOG.md docs examples "$STAGE"
	cp -R man/pages "$STAGE/man"
	cp completions/mcpq.* "$STAGE/completions"
	if [ "$os" = windows ]; then
		(cd dist && zip -qr "$name.zip" "$name")
	else
		tar -C dist -czf "dist/$name.tar.gz" "$name"
	fi
	if [ "$os" = linux ]; then
		export ARCH VERSION STAGE
		bin/nfpm package --config packaging/nfpm.yaml --packager deb --target dist/
	fi
	rm -r "$STAGE"
done

cd dist
sha256sum mcpq_* >checksums.txt
