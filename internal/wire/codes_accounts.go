package wire

// The requests of RocketMQ's ACL 2.0.
const (
	CreateUser Code = 3001
	UpdateUser Code = 3002
	DeleteUser Code = 3003
	GetUser    Code = 3004
	ListUsers  Code = 3005
	CreateACL  Code = 3006
	UpdateACL  Code = 3007
	DeleteACL  Code = 3008
	GetACL     Code = 3009
	ListACLs   Code = 3010
)
