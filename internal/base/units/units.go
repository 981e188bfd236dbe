// Package units parses and formats the sizes, durations and rates that people type.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads 30 (seconds), 30s or 5m.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil && strings.Trim(text, "0123456789.") == "" {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 30, 30s or 5m", text)
	}
	return d, nil
}

// FormatDuration writes d without its zero parts: 15m, not 15m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return strings.Replace(text, "h0m", "h", 1)
}

// ParseSize reads a number of bytes such as 4096, 512KiB or 64MB.
func ParseSize(text string) (int, error) {
	const maxSize = 1 << 40
	digits := strings.TrimRight(text, "KMGIBkmgib ")
	unit := map[string]float64{
		"": 1, "b": 1,
		"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
		"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
		"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	}[strings.ToLower(strings.TrimSpace(text[len(digits):]))]
	count, _ := strconv.ParseFloat(digits, 64)
	if size := count * unit; size >= 1 && size <= maxSize {
		return int(size), nil
	}
	return 0, fmt.Errorf("%q is not a size such as 4096, 512KiB or 64MiB", text)
}

// FormatSize writes n in the largest unit that divides it.
func FormatSize(n int) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := 1 << (30 - 10*i); n >= size && n%size == 0 {
			return strconv.Itoa(n/size) + unit
		}
	}
	return strconv.Itoa(n) + " bytes"
}

// A Rate is a number of events per period. The zero Rate means no limit.
type Rate struct {
	// Count is the number of events per period, rounded up to a whole number.
	Count int
	// Each is the average interval between events: the period divided by the unrounded count.
	Each time.Duration
}

// ParseRate reads 5/s, 60/m, 100/h or 1/2s.
func ParseRate(text string) (Rate, error) {
	number, per, _ := strings.Cut(text, "/")
	count, _ := strconv.ParseFloat(number, 64) // Invalid text gives 0, which is rejected below.
	period, err := time.ParseDuration(per)
	if err != nil {
		period, _ = time.ParseDuration("1" + per) // Invalid text gives 0, which is rejected below.
	}
	if each := float64(period) / count; count > 0 && each >= 1 && each <= float64(24*time.Hour) {
		return Rate{int(math.Ceil(min(count, math.MaxInt32))), time.Duration(each)}, nil
	}
	return Rate{}, fmt.Errorf("%q is not a rate such as 5/s or 60/m, of at least one a day", text)
}
