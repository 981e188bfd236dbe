#!/bin/sh
# Installs mcpq in each supported way, outside the checkout, and runs its main job. Needs make dist.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
arch=$(go env GOARCH)
cd "$work"

works() {
	[ "$(MCPQ_HOME=$work/home "$1" call demo echo message=hello)" = hello ]
	echo "ok: $2"
}

complete() {
	for file in man/man1/mcpq-call.1 man/man5/mcpq-config.5 bash-completion/completions/mcpq fish/vendor_completions.d/mcpq.fish; do
		ls "$1/share/$file"* >/dev/null
	done
}

(cd "$root/dist" && sha256sum --quiet -c checksums.txt)

dpkg-deb -x "$root"/dist/mcpq_*_"$arch".deb deb
complete deb/usr
works deb/usr/bin/mcpq "the .deb"

tar xzf "$root"/dist/mcpq_*_linux_"$arch".tar.gz
works mcpq_*/mcpq "an archive"

make -s -C "$root" install DESTDIR="$work/staged" PREFIX=/opt
complete staged/opt
works staged/opt/bin/mcpq "make install"

git clone -q "file://$root" clone
(cd clone && GOBIN=$work/gobin go install)
works gobin/mcpq "git clone and go install"
