package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(f env.File, text string, offset int64) error {
	_, err := f.WriteAt([]byte(text), offset)
	return err
}

// withFile returns a disk whose one file, /f, is open and durable.
func withFile(t *testing.T, text string) (*disk.Disk, env.File) {
	d := disk.New()
	f, err := d.Create("/f")
	must(t, err)
	must(t, write(f, text, 0), f.Sync(), d.SyncDir("/"))
	return d, f
}

func describe(d *disk.Disk) string {
	var files []string
	for _, name := range d.Files("/") {
		data, _ := d.ReadFile(name)
		files = append(files, name+"="+string(data))
	}
	return strings.Join(files, " ")
}

// outcomes returns all that many power cuts leave.
func outcomes(d *disk.Disk) []string {
	rng, seen := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 500 {
		seen[describe(d.PowerCut(rng))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func wantOutcomes(t *testing.T, d *disk.Disk, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := outcomes(d); !slices.Equal(got, want) {
		t.Fatalf("power cuts leave %q, want %q", got, want)
	}
}

func TestAgreesWithTheRealFileSystemAndKeepsAllThatIsSynced(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		fake, dir := disk.New(), t.TempDir()
		names := rapid.SampledFrom([]string{"a", "b", "c"})
		both := func(do func(fsys env.FS, dir string) error) {
			fakeErr, realErr := do(fake, "/"), do(env.OS{}, dir)
			if (fakeErr == nil) != (realErr == nil) || errors.Is(fakeErr, fs.ErrNotExist) != errors.Is(realErr, fs.ErrNotExist) {
				r.Fatalf("the fake gives %v, the real one %v", fakeErr, realErr)
			}
		}
		edit := func(open func(env.FS, string) (env.File, error), do func(env.File) error) {
			name := names.Draw(r, "name")
			both(func(fsys env.FS, dir string) error {
				f, err := open(fsys, filepath.Join(dir, name))
				if err != nil {
					return err
				}
				if err = do(f); fsys == env.FS(fake) {
					err = errors.Join(err, f.Sync(), fsys.SyncDir(dir))
				}
				return errors.Join(err, f.Close())
			})
		}
		sizes := rapid.Int64Range(0, 10000)
		r.Repeat(map[string]func(*rapid.T){
			"create": func(*rapid.T) { edit(env.FS.Create, func(env.File) error { return nil }) },
			"truncate and write": func(r *rapid.T) {
				size, offset := sizes.Draw(r, "size"), sizes.Draw(r, "offset")
				text := strings.Repeat(rapid.SampledFrom([]string{"x", "y", "\x00"}).Draw(r, "byte"), int(sizes.Draw(r, "length")))
				edit(env.FS.Edit, func(f env.File) error { return errors.Join(f.Truncate(size), write(f, text, offset)) })
			},
			"rename": func(r *rapid.T) {
				from, to := names.Draw(r, "from"), names.Draw(r, "to")
				both(func(fsys env.FS, dir string) error {
					return fsys.Rename(filepath.Join(dir, from), filepath.Join(dir, to))
				})
			},
		})
		must(t, fake.SyncDir("/"))
		if got, want := describe(fake.PowerCut(rand.New(rand.NewPCG(1, 2)))), describe(fake); got != want {
			r.Fatal("a power cut changed synced files")
		}
		var total int64
		for _, name := range fake.Files("/") {
			got, _ := fake.ReadFile(name)
			f, err := env.OS{}.Open(filepath.Join(dir, name))
			must(t, err)
			want, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
			must(t, err, f.Close())
			if total += int64(len(want)); !bytes.Equal(got, want) {
				r.Fatalf("%s differs from the real file", name)
			}
		}
		if fake.Used() != total {
			r.Fatalf("%d bytes are used by files of %d", fake.Used(), total)
		}
	})
}

func TestPowerCutTearsOnlyUnsyncedBytes(t *testing.T) {
	d, f := withFile(t, "keep old")
	must(t, write(f, "new", 5))
	got := outcomes(d)
	for _, want := range []string{"/f=keep new", "/f=keep old", "/f=keep \x00\x00\x00"} {
		if !slices.Contains(got, want) {
			t.Errorf("no power cut leaves %q", want)
		}
	}
	if len(got) < 10 {
		t.Errorf("only %q are left, so there is no garbage", got)
	}
	for _, outcome := range got {
		if !strings.HasPrefix(outcome, "/f=keep ") {
			t.Fatalf("synced bytes changed: %q", outcome)
		}
	}
}

func TestPowerCutReordersSectorsAndLosesTheSize(t *testing.T) {
	d, f := withFile(t, "")
	sector := strings.Repeat("x", 512)
	must(t, write(f, sector+sector, 0))
	got := outcomes(d)
	for _, want := range []string{"", sector + sector, strings.Repeat("\x00", 512) + sector} {
		if !slices.Contains(got, "/f="+want) {
			t.Errorf("no power cut leaves %q", want)
		}
	}
}

func TestPowerCutCanUndoATruncation(t *testing.T) {
	d, f := withFile(t, "abc")
	must(t, f.Truncate(1))
	if got := outcomes(d); !slices.Contains(got, "/f=abc") || !slices.Contains(got, "/f=a") {
		t.Fatalf("power cuts leave %q", got)
	}
	must(t, f.Sync())
	wantOutcomes(t, d, "/f=a")
}

func TestDirectoryOperationsSurviveIndependently(t *testing.T) {
	d, _ := withFile(t, "1")
	must(t, d.Rename("/f", "/g"), env.WriteFile(d, "/h", []byte("2")))
	wantOutcomes(t, d, "/f=1", "/g=1", "/f=1 /h=2", "/g=1 /h=2")
	must(t, d.SyncDir("/"), d.Remove("/g"))
	wantOutcomes(t, d, "/g=1 /h=2", "/h=2")
}

func TestUnsyncedDirectoryTakesItsFilesWithIt(t *testing.T) {
	d := disk.New()
	must(t, d.Mkdir("/d"), env.WriteFile(d, "/f", []byte("1")), d.Rename("/f", "/d/f"), d.SyncDir("/d"))
	wantOutcomes(t, d, "", "/d/f=1")
}

func TestKillKeepsTheCacheAndFreesLocks(t *testing.T) {
	d := disk.New()
	_, err := d.Lock("/lock")
	must(t, err, d.SyncDir("/"), env.WriteFile(d, "/f", []byte("1")))
	if _, err := d.Lock("/lock"); !errors.Is(err, env.ErrLocked) {
		t.Fatalf("a second lock gives %v", err)
	}
	after := d.Kill()
	must(t, d.Remove("/f"))
	_, err = after.Lock("/lock")
	must(t, err)
	wantOutcomes(t, after, "/lock=", "/f=1 /lock=")
	must(t, after.SyncDir("/"))
	wantOutcomes(t, after, "/f=1 /lock=")
}

func TestFailedSyncLosesPagesUntilTheyAreWrittenAgain(t *testing.T) {
	d, f := withFile(t, "old")
	fired := d.FailNextSync("f")
	must(t, write(f, "new", 0))
	if err := f.Sync(); !errors.Is(err, syscall.EIO) || !fired() {
		t.Fatalf("sync gives %v", err)
	}
	must(t, f.Sync())
	if got := describe(d.Kill()); got != "/f=new" {
		t.Fatalf("the cache holds %q", got)
	}
	wantOutcomes(t, d, "/f=old")
	must(t, write(f, "new", 0), f.Sync())
	wantOutcomes(t, d, "/f=new")
}

func TestDroppedSyncLeavesDataAtRisk(t *testing.T) {
	d, f := withFile(t, "old")
	d.DropSyncs("*")
	must(t, write(f, "new", 0), f.Sync())
	if got := outcomes(d); !slices.Contains(got, "/f=old") {
		t.Fatalf("power cuts leave %q", got)
	}
}

func TestBlockedSyncWaitsForRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, f := withFile(t, "")
		release, done := d.BlockSyncs("f"), make(chan error, 1)
		go func() { done <- f.Sync() }()
		if synctest.Wait(); len(done) > 0 {
			t.Error("the sync did not wait")
		}
		release()
		must(t, <-done)
	})
}

func TestFullDiskCutsWritesShortUntilSpaceReturns(t *testing.T) {
	d, f := withFile(t, "abc")
	d.SetCapacity(5)
	if n, err := f.WriteAt([]byte("defg"), 3); n != 2 || !env.IsFull(err) {
		t.Fatalf("wrote %d bytes with %v", n, err)
	}
	must(t, write(f, "A", 0), d.Remove("/f"))
	if free, _ := d.Free("/"); free != 0 {
		t.Fatalf("%d bytes are free while the removed file is open", free)
	}
	must(t, f.Close(), env.WriteFile(d, "/g", []byte("12345")))
}

func TestHookSeesEveryChangeBeforeItHappens(t *testing.T) {
	d := disk.New()
	var seen []string
	remove := d.Intercept(func(op disk.Op) error {
		seen = append(seen, fmt.Sprint(op, ":", describe(d.Kill())))
		return nil
	})
	must(t, env.WriteFile(d, "/f", []byte("1")), d.Rename("/f", "/g"), d.SyncDir("/"))
	remove()
	must(t, d.Remove("/g"))
	want := []string{"create /f:", "write /f:/f=", "sync /f:/f=1", "rename /g:/f=1", "syncdir /:/g=1"}
	if !slices.Equal(seen, want) {
		t.Fatalf("the hook saw %q, want %q", seen, want)
	}
}

func TestDamageIsDurable(t *testing.T) {
	d, f := withFile(t, "abcd")
	before := d.Kill()
	must(t, d.FlipBit("/f", 0, 5), d.Overwrite("/f", 1, []byte("-")), d.Shorten("/f", 3), d.BreakReads("/f"))
	wantOutcomes(t, d, "/f=A-c")
	if _, err := f.ReadAt(make([]byte, 1), 0); !errors.Is(err, syscall.EIO) {
		t.Fatalf("a broken read gives %v", err)
	}
	must(t, d.Delete("/f"))
	wantOutcomes(t, d, "")
	must(t, d.CopyFrom(before, "/f"))
	wantOutcomes(t, d, "/f=abcd")
}

func TestMappingFollowsTheFileUpToItsEnd(t *testing.T) {
	d, f := withFile(t, "a")
	m, err := d.Map("/f", 10)
	must(t, err)
	got := make([]byte, 2)
	if _, err := m.ReadAt(got, 0); !errors.Is(err, syscall.EIO) {
		t.Fatalf("a read past the end gives %v", err)
	}
	must(t, f.Allocate(1, 64<<30))
	if _, err := m.ReadAt(got, 0); err != nil || string(got) != "a\x00" {
		t.Fatalf("read %q with %v", got, err)
	}
}
