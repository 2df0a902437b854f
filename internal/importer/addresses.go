package importer

import (
	"errors"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"
)

var (
	errEveryone = errors.New("it lets in everyone without a key; name the ranges that need that")
	errPattern  = errors.New("it is not an address, a list, or a pattern such as 10.0.0.{1,2}, 10.0.*.* or 10.0.1-9.*")
)

// parseAddresses returns the ranges that one of RocketMQ's address patterns covers. It
// refuses the forms that RocketMQ reads otherwise than they look, such as 10.*.0.1.
func parseAddresses(pattern string) ([]netip.Prefix, error) {
	switch head, set, hasSet := strings.Cut(pattern, "{"); {
	case pattern == "*", pattern == "*.*.*.*", pattern == "*:*:*:*:*:*:*:*":
		return nil, errEveryone
	case hasSet:
		set, closed := strings.CutSuffix(set, "}")
		if !closed || strings.ContainsAny(set, ".:") || !strings.HasSuffix(head, ".") && !endsInOneColon(head) {
			return nil, errPattern
		}
		return parseList(head, set)
	case strings.ContainsAny(pattern, "*-"):
		return parseRange(pattern)
	default:
		return parseList("", pattern)
	}
}

func endsInOneColon(text string) bool {
	return strings.HasSuffix(text, ":") && !strings.HasSuffix(text, "::")
}

func parseList(head, list string) (ranges []netip.Prefix, err error) {
	for item := range strings.SplitSeq(list, ",") {
		address, err := parseAddress(head + item)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, netip.PrefixFrom(address, address.BitLen()))
	}
	return ranges, nil
}

// parseAddress refuses the spellings that match no client in RocketMQ, which compares text.
func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Is6() && (address.Is4In6() || strings.ContainsAny(text, ".%")) {
		return netip.Addr{}, errPattern
	}
	return address, nil
}

// parseRange reads fixed parts, then one that is * or FIRST-LAST, then only stars.
func parseRange(pattern string) ([]netip.Prefix, error) {
	separator, base, partBits := ".", 10, 8
	if strings.Contains(pattern, ":") {
		separator, base, partBits = ":", 16, 16
	}
	cut := strings.LastIndex(pattern[:strings.IndexAny(pattern, "*-")], separator) + 1
	head, parts := pattern[:cut], strings.Split(pattern[cut:], separator)
	if separator == ":" && (!endsInOneColon(head) || len(parts) > 2 || len(parts) == 2 && parts[0] == "*") {
		return nil, errPattern
	}
	address, err := parseAddress(head + "0" + strings.Repeat(separator+"0", len(parts)-1))
	if err != nil || head == "" || pattern[cut+len(parts[0]):] != strings.Repeat(separator+"*", len(parts)-1) {
		return nil, errPattern
	}
	fixedBits := address.BitLen() - len(parts)*partBits
	if parts[0] == "*" {
		return []netip.Prefix{netip.PrefixFrom(address, fixedBits)}, nil
	}
	from, to, _ := strings.Cut(parts[0], "-")
	first, firstErr := strconv.ParseUint(from, base, partBits)
	last, lastErr := strconv.ParseUint(to, base, partBits)
	if firstErr != nil || lastErr != nil || first > last || last == 0 {
		return nil, errPattern
	}
	return cover(address, fixedBits, partBits, first, last), nil
}

// cover returns the fewest ranges in which the part after the fixed bits goes from first to last.
func cover(address netip.Addr, fixedBits, partBits int, first, last uint64) (ranges []netip.Prefix) {
	for raw := address.AsSlice(); first <= last; {
		for i := range partBits / 8 {
			raw[fixedBits/8+i] = byte(first >> (partBits - 8 - 8*i))
		}
		free := min(bits.TrailingZeros64(first), bits.Len64(last-first+1)-1)
		start, _ := netip.AddrFromSlice(raw)
		ranges = append(ranges, netip.PrefixFrom(start, fixedBits+partBits-free))
		first += 1 << free
	}
	return ranges
}
