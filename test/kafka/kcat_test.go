//go:build scripts

package kafka

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// tryKcat runs librdkafka's command, without the user's own settings.
func (s *stage) tryKcat(input string, args ...string) (output, log string, err error) {
	common := []string{"-F", os.DevNull, "-b", s.bootstrap(), "-m", fmt.Sprint(patience.Seconds())}
	if s.login != nil {
		common = append(common, "-X", "security.protocol=SASL_SSL", "-X", "ssl.ca.location="+s.login.authority.CertFile,
			"-X", "sasl.mechanism="+s.login.mechanism, "-X", "sasl.username="+accessKey, "-X", "sasl.password="+s.login.password)
	}
	var complaints strings.Builder
	command := exec.CommandContext(s.ctx, "kcat", append(common, args...)...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	printed, err := command.Output()
	return string(printed), complaints.String(), err
}

func (s *stage) kcat(input string, args ...string) string {
	s.Helper()
	output, log, err := s.tryKcat(input, args...)
	require.NoError(s, err, log)
	return output
}

func TestKcatCompresses(t *testing.T) {
	t.Parallel()
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			s := newStage(t)
			s.createTopic(1)
			value := strings.Repeat("compressible ", 100)
			_, log, err := s.tryKcat("order-1:"+value+"\n", "-P", "-t", s.name, "-K:", "-H", "hop=1", "-H", "hop=2", "-z", codec, "-d", "msg")
			require.NoError(t, err, log)
			// It sends plainly, and says little, if it misses a version of some request.
			require.Regexp(t, `Produce MessageSet with .*`+codec, log)
			require.Equal(t, "order-1 hop=1,hop=2 "+value, s.kcat("", "-C", "-t", s.name, "-e", "-f", "%k %h %s"))
		})
	}
}

func TestKcatTellsNullFromEmptyAndSeeksByTime(t *testing.T) {
	s := newStage(t)
	s.createTopic(1)
	base := time.Now().UnixMilli() - 1000
	s.fill(1, []record{{Time: base, Value: []byte("early")}, {Time: base + 20}, {Time: base + 10, Key: []byte{}, Value: []byte{}}})
	require.Equal(t, fmt.Sprintf("1 %d -1 -1;2 %d 0 0;", base+20, base+10),
		s.kcat("", "-C", "-t", s.name, "-o", fmt.Sprint("s@", base+5), "-e", "-X", "check.crcs=true", "-f", "%o %T %K %S;"))
	require.Contains(t, s.kcat("", "-L", "-t", s.name), "with 1 partitions")
}

func TestKcatGoesOnWhereItsGroupStopped(t *testing.T) {
	s := newStage(t)
	s.createTopic(2)
	for _, round := range [][]record{numbered(0, 4, ""), numbered(4, 4, "")} {
		s.fill(2, round)
		printed := s.kcat("", "-X", "auto.offset.reset=earliest", "-e", "-G", s.name, s.name)
		require.ElementsMatch(t, values(round), strings.Fields(printed))
	}
}

func TestKcatLogsIn(t *testing.T) {
	s := newApogeeStage(t)
	s.serveSecured()
	s.createTopic(1)
	for _, s.login.mechanism = range mechanisms {
		s.kcat(s.login.mechanism, "-P", "-t", s.name)
	}
	require.Equal(t, mechanisms, strings.Fields(s.kcat("", "-C", "-t", s.name, "-e")))
}

func TestKcatIsToldThatTransactionsAreNotSupported(t *testing.T) {
	s := newApogeeStage(t)
	_, log, err := s.tryKcat("paid", "-P", "-t", s.name, "-X", "transactional.id="+s.name)
	require.Error(t, err)
	require.Contains(t, log, "transactions are not supported")
}
