package wire

// Language is what a client says that it is written in.
type Language uint8

// languages are in the order of their codes in a binary header.
var languages = [...]string{"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS", "RUST", "NODE_JS"}

// The languages that have a meaning here.
const (
	otherLanguage Language = 7
	GoLanguage    Language = 9
)

// String returns the name in a JSON header.
func (l Language) String() string {
	if int(l) >= len(languages) {
		l = otherLanguage
	}
	return languages[l]
}

func languageNamed(name []byte) Language {
	for code := range languages {
		if languages[code] == string(name) {
			return Language(code)
		}
	}
	return otherLanguage
}
